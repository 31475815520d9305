"""Non-uniform blur: look for camera poses, as far as the evidence makes that worth the time."""

import logging
import math

from deblur_cli.blind.nonuniform_evidence import FrameJudge
from deblur_cli.blind.pyramid_search import Guess
from deblur_cli.blind.scene import Scene
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.settings.blind import BlindSettings

log = logging.getLogger(__name__)

# Values of `FrameJudge.match`: a kernel that needs no second opinion, the least that poses must
# reach, and their least lead over the kernel.
CONVINCING = 0.55
CREDIBLE = 0.1
LEAD = 0.02
# Roll at the corners, in pixels of the level that chooses among rivals. The lattice's own
# coarseness gives a uniform blur about 1.
LEAST_ROLL = 1.15
# A smaller picture has too few cells to tell roll from shift.
SMALLEST_SIDE = 64


def estimate_poses(
    scene: Scene,
    guess: Guess,
    settings: BlindSettings,
    terms: Terms,
    progress: Progress = no_progress,
) -> PoseWeights | None:
    """Pose weights about the mean pose, or None where the uniform `guess` should stand."""
    if settings.motion == "uniform" or min(scene.shape) < SMALLEST_SIDE:
        return None
    forced = settings.motion == "nonuniform"
    uniform = PoseWeights.from_kernel(guess.kernel, scene.shape_at(guess.level))
    judge = FrameJudge(scene, uniform)
    bar = judge.match(uniform)
    log.debug("one kernel matches the frame at %.2f", bar)
    if bar >= CONVINCING and not forced:
        return None

    # SciPy is slow to import, and uniform blur seldom comes this far.
    from deblur_cli.blind.nonuniform_search import PoseSearch

    search = PoseSearch(scene, uniform, settings, terms)
    first = search.from_kernel()
    roll = first.variation * math.hypot(*first.shape) / 2
    log.debug("roll moves the corners by %.2f pixels of the search", roll)
    if roll < LEAST_ROLL and not forced:
        return None
    poses = search.refined(search.best_of(first), progress)
    match = judge.match(poses)
    log.debug("camera poses match the frame at %.2f", match)
    if match < CREDIBLE or (match < bar + LEAD and not forced):
        return None
    return search.at_full_size(poses)
