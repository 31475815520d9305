"""Did the blur happen in linear light, or on the stored values?"""

import numpy as np

from deblur_cli.analysis.crops import PLACES, spread_windows
from deblur_cli.analysis.spectral_zeros import LONGEST_REACH, SIDE, SpectralZeros
from deblur_cli.core.arrays import Array, resize, to_grey
from deblur_cli.core.poses import Blur, PoseWeights, blur_reach, kernel_at
from deblur_cli.core.srgb import Tone, to_linear
from deblur_cli.networks.constants import CLIPPED

# A smaller crop has too few frequencies to show a pattern.
SMALLEST_SIDE = 24


def choose_tone(blurred: Array, blur: Blur, noise: float) -> Tone:
    """The values in which the blur's zeros show best: a tone curve after it fills them.

    `blurred` has white at 1, and `noise` is its `effective_noise`.
    """
    return "linear" if linear_lead(blurred, blur, noise) > 0 else "encoded"


def linear_lead(blurred: Array, blur: Blur, noise: float) -> float:
    """How much better the zeros correlate in linear light than on the stored values."""
    shrink = max(1.0, max(blur_reach(blur)) / LONGEST_REACH)
    side = min(round(SIDE * shrink), min(blurred.shape[:2]) * 3 // 4)
    small = (round(side / shrink),) * 2
    if small[0] < SMALLEST_SIDE:
        return 0.0
    # Crops that mostly overlap would add time and no evidence.
    places = (0.5,) if max(blurred.shape[:2]) < 1.5 * side else PLACES
    windows = spread_windows(blurred.shape, side, places)
    kernels = [
        PoseWeights.from_kernel(kernel_at(blur, window), (side, side))
        .scaled(small)
        .local_kernel(0, 0)
        for window in windows
    ]
    encoded = [resize(to_grey(blurred[window]), small) for window in windows]
    linear = [resize(to_grey(to_linear(blurred[window])), small) for window in windows]
    clipped = [crop > CLIPPED for crop in encoded]
    gain = float(np.std(linear) / (np.std(encoded) + 1e-9))
    in_light = SpectralZeros(linear, clipped, gain * noise / shrink).correlation(kernels)
    as_stored = SpectralZeros(encoded, clipped, noise / shrink).correlation(kernels)
    return in_light - as_stored
