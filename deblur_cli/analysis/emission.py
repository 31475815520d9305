"""Telling measured light, such as stars or fluorescence, from a photograph."""

import numpy as np

from deblur_cli.analysis.crops import centred_window
from deblur_cli.analysis.noise import white_noise
from deblur_cli.core.arrays import Array

SAMPLES, NOISE_SIDE = 250_000, 512
# The ground is the pixels between these quantiles, in a grey picture and in a colour one, which
# is far more often a photograph.
GROUNDS = {2: (0.05, 0.25), 3: (0.16, 0.5)}
# It spreads over at most this many deviations of the noise, or this share of the way to the peak.
GROUND_NOISE, GROUND_SHARES = 3.0, {2: 0.008, 3: 0.001}
# Sources stand this many times higher above the ground than the median does.
LEAST_CONTRAST = 8.0


def is_emission(image: Array) -> bool:
    """Whether sources stand out of a dark, even ground, in more than 8 bits.

    An 8-bit picture has a tone curve, however dark it is.
    """
    grey = np.atleast_3d(image)[..., image.ndim - 2]
    sample = grey.flat[:: grey.size // SAMPLES + 1]
    if not (sample := sample[np.isfinite(sample)]).size:
        return False
    if np.abs(sample * 255 - np.rint(sample * 255)).max() < 1e-3 and not (image > 1).any():
        return False
    low, high, median = np.quantile(sample, (*GROUNDS[image.ndim], 0.5))
    peak = np.max(grey, where=np.isfinite(grey), initial=median)
    middle = grey[centred_window(grey.shape, NOISE_SIDE, (len(grey) / 2, grey.shape[1] / 2))]
    noise = white_noise(np.where(np.isfinite(middle), middle, np.float32(median)))
    is_even = high - low < max(GROUND_NOISE * noise, GROUND_SHARES[image.ndim] * (peak - low))
    return bool(is_even and peak - low > LEAST_CONTRAST * (median - low))
