"""Non-uniform blur: look for camera poses, as far as the evidence makes that worth the time."""

import logging
import math
from collections.abc import Mapping

import numpy as np

from deblur_cli.analysis.effective_noise import effective_noise
from deblur_cli.analysis.tone import choose_tone
from deblur_cli.blind.scene import Scene
from deblur_cli.blind.zero_correlation import FrameZeros
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.core.srgb import Tone
from deblur_cli.settings.blind import BlindSettings

log = logging.getLogger(__name__)

# Values of `FrameZeros.correlation`: a convincing kernel, one that has failed, the
# least that poses must reach, and their least lead over a kernel when the roll is slight.
CONVINCING = 0.55
FAILED = 0.3
CREDIBLE = 0.12
LEAD = 0.02
# Roll moves the corners by this many pixels of the first trial. The lattice's coarseness alone
# gives about 1, so it takes more to go on where the kernel matches well, or where it matches
# nothing, as on a sharp picture.
KERNEL_MATCHES = (0.05, 0.42, 0.48)
LEAST_ROLLS = (1.15, 0.9, 1.5)
# So much roll leads the uniform kernel astray.
STRONG_ROLL = 1.8
# A smaller picture has too few cells to tell roll from shift.
SMALLEST_SIDE = 64


def estimate_poses(
    scenes: Mapping[Tone, Scene],
    uniform: PoseWeights,
    tone: Tone,
    settings: BlindSettings,
    terms: Terms,
    progress: Progress = no_progress,
) -> tuple[PoseWeights, Tone] | None:
    """Pose weights about the mean pose with their tone, or None where `uniform` should stand.

    `scenes` holds the picture in each tone that is allowed, and `uniform` was fitted in `tone`.
    """
    analysis = scenes[tone].analysis
    if settings.motion == "uniform" or min(analysis.green.shape) < SMALLEST_SIDE:
        return None
    forced = settings.motion == "nonuniform"
    bar = FrameZeros(scenes[tone], uniform).correlation(uniform)
    log.debug("one kernel matches the frame at %.2f", bar)
    if bar >= CONVINCING and not forced:
        return None

    # SciPy is slow to import, and uniform blur seldom comes this far.
    from deblur_cli.blind.poses.search import PoseSearch

    # A kernel that does not fit says little about the tone, and stored values are the safer start.
    search = PoseSearch(scenes.get("encoded", scenes[tone]), uniform, settings, terms)
    first = search.from_kernel()
    roll = _roll(first, first.shape)
    log.debug("roll moves the corners by %.2f pixels of the trial", roll)
    if roll < np.interp(bar, KERNEL_MATCHES, LEAST_ROLLS) and not forced:
        return None
    poses = search.best_of(first, contested=roll > STRONG_ROLL or bar < FAILED)
    if len(scenes) > 1:
        rough = search.at_full_size(poses)
        tone = choose_tone(analysis.picture, rough, effective_noise(analysis, rough))
    poses = PoseSearch(scenes[tone], uniform, settings, terms).refined(poses, progress)
    correlation = FrameZeros(scenes[tone], uniform).correlation(poses)
    log.debug("camera poses correlation the frame at %.2f", correlation)
    if min(roll, _roll(poses, first.shape)) > STRONG_ROLL:
        # Regular texture can flatter a kernel's correlation, but seldom feigns this much roll.
        accepted = correlation > CREDIBLE / 2 and (correlation > bar or bar < KERNEL_MATCHES[1])
    else:
        accepted = correlation > CREDIBLE and correlation > bar + LEAD
    return (
        (search.at_full_size(poses), tone)
        if accepted or (forced and correlation > CREDIBLE)
        else None
    )


def _roll(blur: PoseWeights, shape: tuple[int, int]) -> float:
    """Root mean square of how far roll moves the corners of a picture of `shape`."""
    return math.sqrt(blur.weights @ blur.poses[:, 2] ** 2) * math.hypot(*shape) / 2
