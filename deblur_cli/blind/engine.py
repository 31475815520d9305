"""Blind deblurring from end to end: analyse, propose, choose, restore."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from deblur_cli.analysis.blur_map import chance
from deblur_cli.analysis.frame import Frame
from deblur_cli.analysis.picture import Analysis
from deblur_cli.analysis.stamps import find_stamps, without_ghosts
from deblur_cli.blind.inspection import WHOLLY_BLURRED
from deblur_cli.blind.local.depth import refocused
from deblur_cli.blind.parts import Part, asked_part, subject_part
from deblur_cli.blind.proposals import (
    Proposals,
    field_wins,
    propose_field,
    propose_kernels,
    propose_poses,
)
from deblur_cli.core.arrays import Array, masked
from deblur_cli.core.blur import Blur, VaryingBlur, reframed
from deblur_cli.core.data_terms import DEFAULT, Terms, Weights
from deblur_cli.core.filling import grown
from deblur_cli.core.kernels import covariance, exactly_centred, principal_deviations
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.core.srgb import Tone
from deblur_cli.errors import NoCredibleKernelError
from deblur_cli.nonblind.engine import restore, with_chosen_prior
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.nonblind import NonblindSettings

log = logging.getLogger(__name__)

DEFAULT_SETTINGS = BlindSettings()
DEFAULT_NONBLIND = NonblindSettings()
# Where the map gives lower log odds of a blur than these, none is looked for.
LEAST_LOG_ODDS = -2.0
# The chance that a blur which wrecks a sharp subject still improves the picture.
SUBJECT_CONFIDENCE = 0.1
# The likeliest part of a picture is tried as a subject, so it needs better odds than the whole.
SUBJECT_LOG_ODDS = 2.0
# A trail of a smaller deviation, in the map's pixels, is more often the worst corner of a shake.
SHORT_TRAIL = 2.7
# Its blur is this many times as long as wide, and at most this far under the map's sizes.
TRAIL_ELONGATION, TRAIL_SHORTFALL = 2.2, 0.6
# A subject was found by the zeros of a straight motion, and shows a free kernel few edges.
STRAIGHT_HEAD_START = 0.6
# Under these, the network for depth of field is the better attempt, whatever the blur.
HARMFUL_LOG_ODDS = -1.0
# Refocusing fades out over this many pixels beyond a mask or a region.
FEATHER = 16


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
    final_prior: str | None = None


def deblur_blind(
    blurred: Array,
    settings: BlindSettings = DEFAULT_SETTINGS,
    nonblind: NonblindSettings = DEFAULT_NONBLIND,
    weights: Weights = DEFAULT,
    progress: Progress = no_progress,
    *,
    from_camera: bool = False,
    mask: Array | None = None,
    known: Array | None = None,
) -> BlindResult:
    """Remove an unknown blur from an (H, W) or (H, W, 3) picture of any range (Pan et al. 2017).

    The result sits at the exposure's mean pose. The keywords are as in `deconvolve`; the blur is
    also estimated within `mask`. Raises NoCredibleKernelError if the picture is blurred, yet no
    candidate is expected to improve it.
    """
    frame = Frame.of(blurred, mask, known)
    analysis, stamps = Analysis(frame.image, from_camera), None
    if not analysis.is_flat and analysis.blur_map.blurred_log_odds > 0:
        stamps = find_stamps(analysis.picture, analysis.blur_map.spread(0.5))
    nonblind = with_chosen_prior(nonblind, frame.image)
    unstated: Tone | None = "encoded" if nonblind.final_prior == "poisson" else None
    tone = unstated if nonblind.tone == "auto" else nonblind.tone
    may_refocus = nonblind.final_prior == "learned" and settings.motion in ("auto", "local")
    found = _estimate(
        frame.with_stamps(stamps), analysis, tone, settings, weights.kernel, progress, may_refocus
    )
    if found.blur is None or found.final_prior:
        return found
    frame = frame.with_stamps(without_ghosts(stamps, analysis.picture, found.blur))
    toned = nonblind.model_copy(update={"tone": found.tone})
    restored = restore(frame, analysis, found.blur, toned, weights, progress)
    blur = reframed(found.blur, frame.whole.shape, frame.window)
    return replace(
        found, image=frame.pasted(restored.image), blur=blur, final_prior=restored.final_prior
    )


def _estimate(
    frame: Frame,
    analysis: Analysis,
    tone: Tone | None,
    settings: BlindSettings,
    terms: Terms,
    progress: Progress,
    may_refocus: bool,
) -> BlindResult:
    """The verdict and the blur inside the borders. Only a refocused picture is restored yet."""
    part = asked_part(frame, analysis, settings)
    if part.analysis.is_flat:
        return BlindResult(frame.whole, None, "sharp", None, 1.0, 0.0)
    blur_map = part.analysis.blur_map
    log_odds, share = blur_map.blurred_log_odds, round(blur_map.blurred_share, 3)
    log.debug("the map gives log odds of %.1f for a blur, over %.0f%%", log_odds, 100 * share)

    choose = partial(_choose, tone, settings, terms, progress)
    is_whole, chosen, least_odds = frame.mask is None and not settings.region, None, -np.inf
    subject = subject_part(frame, analysis, settings)
    if subject and _is_trail(found := choose(subject.analysis, False)):
        # The camera may have moved as well.
        is_short = found.candidates[0].spread < SHORT_TRAIL * blur_map.unit
        may_be_shaken = is_whole and log_odds > (LEAST_LOG_ODDS if is_short else 0)
        whole = choose(part.analysis, False) if may_be_shaken else None
        bar = HARMFUL_LOG_ODDS if is_short else SUBJECT_LOG_ODDS
        if whole and whole.log_odds > bar and not whole.has_sharp_subject:
            # One that turns leaves a place sharp. The trail shows that this was not meant.
            chosen, least_odds = whole, (whole.log_odds + found.log_odds) / 2
        elif found.log_odds > SUBJECT_LOG_ODDS:
            part, chosen = subject, found.favouring("line", STRAIGHT_HEAD_START)
    refocus = partial(_refocused, frame, analysis, part, share, progress)
    if not chosen and log_odds < LEAST_LOG_ODDS:
        if not settings.force:
            return BlindResult(frame.whole, None, "sharp", None, _chance(-log_odds), share)
        if may_refocus and _shows_defocus(part.analysis):
            return refocus(_chance(log_odds))
    chosen = chosen or choose(part.analysis, frame.mask is None)

    confidence = _chance(max(chosen.log_odds, least_odds))
    if is_meant := chosen.has_sharp_subject and is_whole and part.outline is None:
        confidence = min(confidence, SUBJECT_CONFIDENCE)
    if confidence < 0.5 and not settings.force:
        if log_odds < 0 or share < WHOLLY_BLURRED or is_meant:
            return BlindResult(frame.whole, None, "sharp", None, round(1 - confidence, 3), share)
        raise NoCredibleKernelError(
            "blurred, but no credible kernel was found: try --region on a part with clear edges,"
            " --kernel-size, or --force for the best attempt",
            blurred_share=share,
            confidence=round(1 - confidence, 3),
        )
    is_harmful = chosen.log_odds < HARMFUL_LOG_ODDS
    if may_refocus and confidence < 0.5 and (is_harmful or _shows_defocus(part.analysis)):
        return refocus(confidence)
    blur, used = chosen.candidates[0].whole(chosen.scene.shape), chosen.scene.tone
    if not isinstance(blur, VaryingBlur):
        blur = exactly_centred(blur, settings.kernel_size)
    blur = part.placed(blur, analysis, bool(settings.region))
    return BlindResult(frame.whole, blur, "deblurred", used, confidence, share)


def _is_trail(found: Proposals) -> bool:
    """Upright things that are out of focus look smeared one way too. Their kernel is round, or
    explains only a small part of what the map shows."""
    best = found.candidates[0]
    long, short = principal_deviations(*covariance(best.kernel))
    shorter = found.scorer.features(best)["shorter"]
    log.debug(
        "the part's blur: deviations %.1f and %.1f, %.2f under the map's", long, short, shorter
    )
    is_like = long > TRAIL_ELONGATION * short and shorter < TRAIL_SHORTFALL
    return bool(found.log_odds > 0 and (best.kind == "line" or is_like))


def _shows_defocus(analysis: Analysis) -> bool:
    places = analysis.blur_map.merged
    return places.mean(places.motion * chance(-places.sharp)) < 0.5


def _refocused(
    frame: Frame,
    analysis: Analysis,
    part: Part,
    share: float,
    progress: Progress,
    confidence: float,
) -> BlindResult:
    change, disks = refocused(analysis, progress)
    amount = frame.mask
    if amount is None and part.analysis.green.shape != analysis.green.shape:
        amount = np.zeros(change.shape[:2], np.float32)
        amount[part.window] = 1
    if amount is not None:
        change = masked(change, np.maximum(amount, grown(amount, 0, FEATHER)))
    if frame.known is not None:
        change = masked(change, frame.known)
    image = frame.pasted(frame.image + change * np.float32(analysis.levels.span))
    blur = reframed(disks, frame.whole.shape, frame.window)
    return BlindResult(image, blur, "deblurred", "linear", confidence, share, "learned")


def _chance(log_odds: float) -> float:
    return round(float(chance(np.array(log_odds))), 3)


def _choose(
    tone: Tone | None,
    settings: BlindSettings,
    terms: Terms,
    progress: Progress,
    analysis: Analysis,
    with_poses: bool,
) -> Proposals:
    """Those of the model of blur that has the best candidate."""
    kernels = propose_kernels(analysis, tone, settings, terms, progress)
    poses = None
    if with_poses or settings.motion == "nonuniform":
        poses = propose_poses(kernels, tone, settings, terms, progress)
    order = [poses, kernels] if poses else [kernels]
    if settings.motion == "auto":
        order.sort(key=lambda proposals: -proposals.score)
    if field := propose_field(kernels, order[0], tone, settings, progress):
        wins = settings.motion == "local" or field_wins(field, kernels, order[0])
        order.insert(0 if wins else 1, field)
    # One that beats "no blur" comes before one that does not.
    best = next((proposals for proposals in order if proposals.log_odds > 0), order[0])
    for each in order:
        log.debug(
            "%s: a score of %.2f, zeros %.2f", each.candidates[0].kind, each.score, each.zeros
        )
    return best
