"""Blind deblurring from end to end: analyse, propose, choose, restore."""

import logging
from dataclasses import dataclass
from typing import Literal

import numpy as np

from deblur_cli.analysis.blur_map import chance
from deblur_cli.analysis.picture import Analysis
from deblur_cli.blind.proposals import Proposals, propose_kernels, propose_poses
from deblur_cli.core.arrays import Array, checked_image
from deblur_cli.core.data_terms import DEFAULT, Terms, Weights
from deblur_cli.core.kernels import exactly_centred
from deblur_cli.core.poses import SHORTEST_FOCAL_LENGTH, Blur, PoseWeights
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.core.srgb import Tone
from deblur_cli.core.tiling import Window
from deblur_cli.errors import DeblurError, NoCredibleKernelError, SettingsError
from deblur_cli.nonblind.engine import restore
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.nonblind import NonblindSettings

log = logging.getLogger(__name__)

DEFAULT_SETTINGS = BlindSettings()
DEFAULT_NONBLIND = NonblindSettings()
SMALLEST_SIDE = 16
# Where the map gives lower log odds of a blur than these, none is looked for.
LEAST_LOG_ODDS = -2.0
# A picture that nothing improves is refused if more than this share is soft, else partly sharp.
WHOLLY_BLURRED = 0.8
# The chance that a blur which wrecks a sharp subject still improves the picture.
SUBJECT_CONFIDENCE = 0.1


@dataclass(frozen=True)
class BlindResult:
    """A sharp picture is returned as it came, with no blur and no tone.

    `confidence` is the chance that the status is right: that the result is better than the input,
    or that none would be. `blurred_share` is that of the input. Both run to 1.
    """

    image: Array
    blur: Blur | None
    status: Literal["deblurred", "sharp"]
    tone: Tone | None
    confidence: float
    blurred_share: float


def deblur_blind(
    blurred: Array,
    settings: BlindSettings = DEFAULT_SETTINGS,
    nonblind: NonblindSettings = DEFAULT_NONBLIND,
    weights: Weights = DEFAULT,
    progress: Progress = no_progress,
    *,
    from_camera: bool = False,
) -> BlindResult:
    """Remove an unknown blur from an (H, W) or (H, W, 3) picture of any range (Pan et al. 2017).

    The result sits at the exposure's mean pose. `from_camera` is as in `deconvolve`. Raises
    NoCredibleKernelError if the picture is blurred, yet no candidate is expected to improve it.
    """
    blurred = checked_image(blurred)
    window = _region(blurred.shape, settings)
    analysis = Analysis(blurred, from_camera)
    part = Analysis(analysis.picture[window], from_camera) if settings.region else analysis
    if part.is_flat:
        return BlindResult(blurred, None, "sharp", None, 1.0, 0.0)
    log_odds, share = part.blur_map.blurred_log_odds, round(part.blur_map.blurred_share, 3)
    log.debug("the map gives log odds of %.1f for a blur, over %.0f%%", log_odds, 100 * share)
    if log_odds < LEAST_LOG_ODDS and not settings.force:
        return BlindResult(blurred, None, "sharp", None, _chance(-log_odds), share)

    given = None if nonblind.tone == "auto" else nonblind.tone
    chosen = _choose(part, given, settings, weights.kernel, progress)
    best, tone, confidence = chosen.candidates[0], chosen.scene.tone, _chance(chosen.log_odds)
    if chosen.has_sharp_subject:
        confidence = min(confidence, SUBJECT_CONFIDENCE)
    if confidence < 0.5 and not settings.force:
        if log_odds < 0 or share < WHOLLY_BLURRED or chosen.has_sharp_subject:
            return BlindResult(blurred, None, "sharp", None, round(1 - confidence, 3), share)
        raise NoCredibleKernelError(
            "blurred, but no credible kernel was found: try --region on a part with clear edges,"
            " --kernel-size, or --force for the best attempt",
            blurred_share=share,
            confidence=round(1 - confidence, 3),
        )
    if isinstance(best.blur, PoseWeights):
        blur: Blur = best.blur.reframed(blurred.shape, (window[0].start, window[1].start))
    else:
        blur = exactly_centred(best.at(0).kernel, settings.kernel_size)
    toned = nonblind.model_copy(update={"tone": tone})
    image = restore(analysis, blur, toned, weights, progress).image
    return BlindResult(image, blur, "deblurred", tone, confidence, share)


def _chance(log_odds: float) -> float:
    return round(float(chance(np.array(log_odds))), 3)


def _region(shape: tuple[int, ...], settings: BlindSettings) -> Window:
    """Where to estimate, once it is known to be large enough."""
    left, top, width, height = settings.region or (0, 0, shape[1], shape[0])
    if left + width > shape[1] or top + height > shape[0]:
        raise DeblurError(
            f"the region {left},{top},{width},{height} reaches outside the picture"
            f" ({shape[1]}x{shape[0]})"
        )
    if settings.focal_length and settings.focal_length < SHORTEST_FOCAL_LENGTH * max(shape[:2]):
        raise SettingsError(
            f"blind.focal_length = {settings.focal_length:g} is too short for any lens: it is in"
            f" pixels, which are millimetres times {max(shape[:2])} over the sensor's width"
        )
    name = "region" if settings.region else "picture"
    if min(width, height) < SMALLEST_SIDE:
        raise DeblurError(
            f"the {name} ({width}x{height}) is too small to estimate a blur from:"
            f" it needs {SMALLEST_SIDE} pixels a side"
        )
    if (settings.kernel_size or 0) >= min(width, height):
        raise DeblurError(
            f"the kernel size ({settings.kernel_size}) does not fit the {name} ({width}x{height})"
        )
    return slice(top, top + height), slice(left, left + width)


def _choose(
    analysis: Analysis, tone: Tone | None, settings: BlindSettings, terms: Terms, progress: Progress
) -> Proposals:
    """Those of the model of blur that has the best candidate."""
    kernels = propose_kernels(analysis, tone, settings, terms, progress)
    best = kernels
    if poses := propose_poses(kernels, tone, settings, terms, progress):
        # One that beats "no blur" comes before one that does not.
        order = [poses, kernels]
        if settings.motion != "nonuniform":
            # Poses have far more freedom, so they must fit the spectrum better too.
            wins = poses.score > kernels.score and poses.zeros > kernels.zeros
            order = order if wins else order[::-1]
        best = next((proposals for proposals in order if proposals.log_odds > 0), order[0])
    log.debug("best candidate: %s, with a score of %.1f", best.candidates[0].kind, best.score)
    return best
