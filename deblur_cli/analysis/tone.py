"""Did the blur happen in linear light, or on the stored values? The one test, for every command."""

import math
from collections.abc import Sequence

import numpy as np

from deblur_cli.analysis.critic import Ratings, rate, trial_planes
from deblur_cli.analysis.crops import PLACES, spread_windows
from deblur_cli.analysis.effective_noise import effective_noise
from deblur_cli.analysis.noise import coarse_noise
from deblur_cli.analysis.picture import Analysis
from deblur_cli.analysis.spectral_zeros import LONGEST_REACH, SIDE, SpectralZeros
from deblur_cli.core.arrays import resize, to_grey
from deblur_cli.core.blur import Blur, blur_reach, blur_thickness, kernel_at, reduced
from deblur_cli.core.kernels import AMPLE_THICKNESS
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.srgb import TONES, Tone, to_linear
from deblur_cli.networks.calibration import Features, predict
from deblur_cli.networks.constants import CLIPPED

# A smaller crop has too few frequencies to show a pattern.
SMALLEST_SIDE = 24
# The critic and the fit know few kernels thicker than this, so those are reduced.
THICKEST = 18
# Cameras blur light. Their data make that this much likelier, in log odds, but edited copies of
# their files keep those data too.
CAMERA_EVIDENCE = 2.5
# A pure white page comes from a scanner or a program far more often than in the simulated shots.
WHITE_PAGE_EVIDENCE = -4.0


def choose_tone(analysis: Analysis, blurs: Sequence[Blur]) -> Tone:
    """`blurs` holds the known blur, or one estimate for each tone, since each favours its own."""
    log_odds = predict("linear", tone_features(analysis, blurs))
    log_odds += WHITE_PAGE_EVIDENCE * analysis.has_white_background
    return "linear" if log_odds + CAMERA_EVIDENCE * analysis.from_camera > 0 else "encoded"


def tone_features(analysis: Analysis, blurs: Sequence[Blur]) -> Features:
    """The blur's zeros; then what betrays a camera: clipped lights, and its kind of noise."""
    if (thickness := blur_thickness(blurs[0], analysis.green.shape)) > THICKEST:
        analysis = analysis.reduced(factor := AMPLE_THICKNESS / thickness)
        blurs = [reduced(blur, analysis.green.shape, factor) for blur in blurs]
    noise = effective_noise(analysis, blurs[0])
    places, white = analysis.blur_map.merged, analysis.white_noise + 1e-3
    in_light, as_stored, critic_lead, shortfall = _trials(analysis, blurs, noise)
    return {
        "lead": math.asinh(20 * (in_light - as_stored)),
        "sure_lead": math.asinh(100 * (in_light - as_stored) * max(in_light, as_stored, 0) ** 2),
        "zeros": max(in_light, as_stored),
        "critic_lead": math.asinh(2 * critic_lead),
        "shortfall": shortfall,
        "edges": places.mean(places.linear),
        "clipped": analysis.log_clipped_share,
        # Blown lights are wholly white, where a white ground keeps its noise.
        "nearly_white": math.sqrt(analysis.share_above(0.96) - analysis.share_above(0.997)),
        "white_background": analysis.has_white_background,
        "is_grey": analysis.picture.ndim == 2,
        "brightness": float(analysis.grey[analysis.grey.level_of(SIDE)].mean()),
        "white_noise": math.log(white),
        "coarse_noise": math.log((coarse_noise(analysis.green, 2) + 1e-3) / white),
        "effective_noise": math.log(noise / white),
    }


def _trials(analysis: Analysis, blurs: Sequence[Blur], noise: float) -> list[float]:
    """The zeros' correlation in linear light and on the stored values, since a tone curve after a
    blur fills them; then the critic's lead for linear light, and the blur's shortfall."""
    picture = analysis.picture
    shrink = max(1.0, max(blur_reach(blurs[0])) / LONGEST_REACH)
    side = min(round(SIDE * shrink), min(picture.shape[:2]) * 3 // 4)
    small = (round(side / shrink),) * 2
    if small[0] < SMALLEST_SIDE:
        return [0.0] * 4
    # Crops that mostly overlap would add time and no evidence.
    places = (0.5,) if max(picture.shape[:2]) < 1.5 * side else PLACES
    windows = spread_windows(picture.shape, side, places)
    encoded = [resize(to_grey(picture[window]), small) for window in windows]
    linear = [resize(to_grey(to_linear(picture[window])), small) for window in windows]
    clipped = [crop > CLIPPED for crop in encoded]
    gain = float(np.std(linear) / (np.std(encoded) + 1e-9))
    in_light = SpectralZeros(linear, clipped, gain * noise / shrink)
    as_stored = SpectralZeros(encoded, clipped, noise / shrink)
    total = np.zeros(4)
    for blur in blurs:
        local = (PoseWeights.from_kernel(kernel_at(blur, w), (side, side)) for w in windows)
        kernels = [poses.scaled(small).local_kernel(0, 0) for poses in local]
        crops = list(zip(linear, encoded, kernels, strict=True))[::2]
        lit, stored = (
            Ratings.joined([rate(trial_planes(c[n], c[1] > CLIPPED, c[2], tone)) for c in crops])
            for n, tone in enumerate(TONES)
        )
        lead = lit.mean(lit.tone_fits) - stored.mean(stored.tone_fits)
        shortfall = min(cells.mean(cells.shortfall) for cells in (lit, stored))
        zeros = in_light.correlation(kernels), as_stored.correlation(kernels)
        total += *zeros, lead, shortfall
    return list(total / len(blurs))
