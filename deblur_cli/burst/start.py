"""The first latent image: the steadiest shot, deblurred alone and fused with the reference."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from deblur_cli.analysis.blur_map import BlurMap
from deblur_cli.blind import deblur_blind
from deblur_cli.burst.member import Member, Observation
from deblur_cli.burst.motion import shift_onto
from deblur_cli.burst.shake import Sample, first_poses, fitted_poses
from deblur_cli.core.arrays import Array, fitted, to_grey
from deblur_cli.core.filling import softened
from deblur_cli.core.operators.varying import WindowBlur
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.progress import Progress
from deblur_cli.pair.fusion.merge import fuse
from deblur_cli.pair.guide import pixel_positions, whole
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.nonblind import NonblindSettings

MAPPED_PIXELS = 400_000
TRIAL_SIDE, TRIAL_REACH = 240, 12
TRIALS = 6
# A shot with this many times the least error in explaining the reference shows things that moved.
# Its own blur excuses more.
MOVED = 1.3
SEARCH = BlindSettings(motion="local", force=True)


def first_latent(
    members: Sequence[Member], settings: NonblindSettings, progress: Progress
) -> Array:
    """A picture in the view of the first member."""

    def mapped(member: Member) -> BlurMap:
        return BlurMap(to_grey(member.guide.developed().pixels), MAPPED_PIXELS)

    maps = list(thread_map(mapped, members))
    spreads = np.array([blur_map.spread(0.5) for blur_map in maps]).clip(0.1)
    steadier = [at for at in np.argsort(spreads, stable=True)[:TRIALS] if spreads[at] < spreads[0]]
    at = steadier[0] if steadier else 0
    if len(steadier) > 1:
        # Fusion moves things only roughly into place, so the start is a shot in which they stayed.
        errors = _errors(members[0], [members[at] for at in steadier])
        allowed = MOVED * errors.min() * (1 + (spreads[steadier] / spreads[0]) ** 2)
        at = steadier[np.argmax(errors <= allowed)]

    guide = replace(members[at].guide, linear=settings.tone == "linear")
    if maps[at].blurred_log_odds > 0:  # on its own values, where white is what was clipped
        sharp = deblur_blind(guide.pixels, SEARCH, settings, progress=progress).image
        guide = replace(guide, pixels=sharp)
    if not at:
        return guide.pixels
    fused = fuse(members[0].guide.pixels, guide, members[at].is_darker, progress, None)
    # Fusion ends at white, but what lay beyond it explains the glow around highlights.
    beyond = np.maximum(guide.at(pixel_positions(whole(fused.shape)))[0] - 1, 0)
    return np.asarray(fused + beyond * np.clip((fused - 0.8) / 0.15, 0, 1))


def _errors(reference: Member, others: list[Member]) -> Array:
    shape = fitted(reference.blur.shape, TRIAL_SIDE)
    anchor, *small = (Member.of(m.index, m.guide.resized(shape)) for m in (reference, *others))
    seen = anchor.observed(whole(shape), "linear")
    return np.array(list(thread_map(lambda member: _error(member, seen), small)))


def _error(member: Member, reference: Observation) -> float:
    """What a camera's shake leaves unexplained between the shot and the reference."""
    window = reference.window
    shot = member.observed(window, "linear")
    blur = first_poses(Sample(shot.grey, reference, shot.usable), TRIAL_REACH, 2)
    shift = shift_onto(WindowBlur(blur, window).forward(shot.grey), reference, dense=False)
    shot = replace(member, shift=-shift).observed(window, "linear")
    blur = fitted_poses(blur, [Sample(shot.grey, reference, shot.usable)], 1)
    residual = (reference.grey - WindowBlur(blur, window).forward(shot.grey)) * shot.valid
    weight = cv2.erode(shot.usable * reference.usable, np.ones((13, 13)), borderValue=(0,))
    weight = weight * (reference.plain + 1e-3)
    error = reference.error(residual - softened(residual * weight, 8), 1)
    return float(np.average(error, weights=weight + 1e-9) ** 0.5)
