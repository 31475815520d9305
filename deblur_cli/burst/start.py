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
from deblur_cli.pair.guide import Guide, pixel_positions, whole
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.nonblind import NonblindSettings

MAPPED_PIXELS = 400_000
TRIAL_SIDE, TRIAL_REACH = 240, 12
TRIALS = 6
# A shot with this many times the least error in explaining the reference shows things that moved.
MOVED = 1.3
SEARCH = BlindSettings(motion="local", force=True)


def first_latent(
    members: Sequence[Member], settings: NonblindSettings, progress: Progress
) -> Array:
    """A picture in the view of the first member."""

    def mapped(member: Member) -> BlurMap:
        return BlurMap(to_grey(member.guide.developed().pixels), MAPPED_PIXELS)

    maps = list(thread_map(mapped, members))
    order = sorted(range(len(members)), key=lambda at: maps[at].spread(0.5))
    steadier = order[: order.index(0)][:TRIALS]
    at = steadier[_first_still(members[0], [members[at] for at in steadier])] if steadier else 0

    guide = members[at].guide
    sharp = guide.developed().pixels
    if maps[at].blurred_log_odds > 0:
        found = deblur_blind(sharp.clip(0, 1), SEARCH, settings, progress=progress)
        sharp = np.where(sharp > 1.1, sharp, found.image)
    if not at:
        return sharp
    guide = Guide(sharp, guide.view, linear=settings.tone == "linear")
    fused = fuse(members[0].guide.pixels, guide, False, progress, None)
    # Fusion ends at white, but what lay beyond it explains the glow around highlights.
    beyond = np.maximum(guide.at(pixel_positions(whole(fused.shape)))[0] - 1, 0)
    return np.asarray(fused + beyond * np.clip((fused - 0.8) / 0.15, 0, 1))


def _first_still(reference: Member, others: list[Member]) -> int:
    """Fusion moves things only roughly into place, so the start is a shot in which they stayed."""
    if len(others) == 1:
        return 0
    shape = fitted(reference.blur.shape, TRIAL_SIDE)
    anchor, *small = (Member.of(m.index, m.guide.resized(shape)) for m in (reference, *others))
    seen = anchor.observed(whole(shape), "linear")
    errors = np.array(list(thread_map(lambda member: _error(member, seen), small)))
    return int(np.argmax(errors <= MOVED * errors.min()))


def _error(member: Member, reference: Observation) -> float:
    """What a camera's shake leaves unexplained between the shot and the reference."""
    window = reference.window
    shot = member.observed(window, "linear")
    sample = Sample(shot.grey, reference, shot.usable)
    blur = fitted_poses(
        first_poses(sample, min(TRIAL_REACH, min(shot.grey.shape) // 4)), [sample], 2
    )
    shift = shift_onto(WindowBlur(blur, window).forward(shot.grey), reference, dense=False)
    shot = replace(member, shift=-shift).observed(window, "linear")
    blur = fitted_poses(blur, [Sample(shot.grey, reference, shot.usable)], 1)
    residual = (reference.grey - WindowBlur(blur, window).forward(shot.grey)) * shot.valid
    weight = cv2.erode(shot.usable * reference.usable, np.ones((13, 13)), borderValue=(0,))
    error = reference.error(residual - softened(residual, 8), 1)
    return float(np.average(error, weights=weight + 1e-9) ** 0.5)
