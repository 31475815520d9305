"""Coarse to fine: grow a kernel from nothing in a few ways, and keep the one of least cost."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from deblur_cli.analysis.picture import Analysis
from deblur_cli.blind.alternation import Schedule, alternate, last_fit
from deblur_cli.blind.cost import SparsityCost, mean_cost
from deblur_cli.blind.kernel_fit import KernelSystem
from deblur_cli.blind.scene import Crop, Scene
from deblur_cli.blind.uniform.parametric import parametric_blurs
from deblur_cli.blind.uniform.refiner import refine
from deblur_cli.blind.zero_correlation import FrameZeros
from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.kernels import identity_kernel, pruned, recentred, rescaled, spread
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.progress import Progress
from deblur_cli.core.pyramid import STEP
from deblur_cli.metrics import kernel_similarity
from deblur_cli.settings.blind import BlindSettings


@dataclass(frozen=True)
class Learned:
    """The schedule that leaves both steps to the kernel refiner."""

    rounds: int


FEW_EDGES = Schedule(6, 2, edge_height=2, faintest=0.07, smoothness=0.1, rounds=8)
FALLING = Schedule(4, 0.8, edge_height=0.9, faintest=0.06, smoothness=0.08, rounds=10)
MANY_EDGES = Schedule(3, 1, edge_height=1, faintest=0.1, smoothness=0.05, rounds=8)
FINE = Schedule(1.5, 1, edge_height=0.7, faintest=0.02, smoothness=0.01, rounds=6)
LEARNED = Learned(rounds=3)
# The side of the picture where each candidate starts. A coarse start finds wide blurs, but
# can mistake lines of text and other regular patterns for one.
STARTS: dict[str, list[tuple[int, Schedule | Learned]]] = {
    "learned": [(64, LEARNED), (56, replace(FALLING, rounds=6))],
    "l0": [(40, MANY_EDGES), (42, FALLING), (90, FEW_EDGES)],
}
# Candidates are compared once the picture is this large, and joined by simple blurs at that size.
JUDGED_SIDE = 200
SEEDED_SIDE = 350
MOST_CANDIDATES = 3
# L0 candidates are tuned to nearly the cost that costs_on them, which flatters them by this much.
HEAD_START = 0.1
# What a perfect spectral-zero correlation is worth, in units of that cost.
CORRELATION_WEIGHT = 0.4
# A candidate is dropped when it trails by this much cost, or is this like a better one.
HOPELESS = 0.06
ALIKE = 0.9
SHAPED_SIDE = 13
SEARCH_CROPS = 2
REFINEMENT_CROPS = 4

# A kernel this wide in its own pixels is refined no further: finer scales hold little but noise.
AMPLE_SIDE = 110


@dataclass(frozen=True, eq=False)
class Candidate:
    """A kernel in the pixels of one level of the pyramid, and the schedule that pursues it."""

    kernel: Array
    level: int
    schedule: Schedule | Learned

    @property
    def side(self) -> int:
        return int(max(self.kernel.shape))

    def at(self, level: int) -> "Candidate":
        if level == self.level:
            return self
        larger = pruned(rescaled(self.kernel, STEP ** (self.level - level)), 0.01, 0)
        return Candidate(recentred(larger), level, self.schedule)

    def poses(self, scene: Scene) -> PoseWeights:
        return PoseWeights.from_kernel(self.kernel, scene.shape_at(self.level))

    def repeats(self, other: "Candidate") -> bool:
        """Small kernels all look alike, and another schedule may yet take one somewhere else."""
        settled = self.side >= SHAPED_SIDE or self.schedule == other.schedule
        return settled and kernel_similarity(self.kernel, other.kernel) > ALIKE


def search(scene: Scene, settings: BlindSettings, terms: Terms, progress: Progress) -> Candidate:
    """Carry candidate candidates down the pyramid, dropping those that lose or repeat another."""
    plans = STARTS[settings.estimator]
    starts = [
        Candidate(_start(schedule), scene.level_of(side), schedule) for side, schedule in plans
    ]
    top = max(start.level for start in starts)
    candidates: list[Candidate] = []
    for level in range(top, -1, -1):
        progress("estimating", top - level, top + 1)
        candidates = [candidate.at(level) for candidate in candidates]
        candidates += [start for start in starts if start.level == level]
        if level == 0 and len(candidates) == 1 and candidates[0].side >= SHAPED_SIDE:
            break  # nothing is left to choose, and finishing does this level anyway
        crops = scene.crops(level, max(candidate.side for candidate in candidates), SEARCH_CROPS)
        widest = scene.widest_kernel(level)
        step = partial(_step, crops, widest, settings, terms)
        candidates = list(thread_map(step, candidates))
        if level <= scene.level_of(JUDGED_SIDE):
            if level == scene.level_of(SEEDED_SIDE):
                candidates += [
                    Candidate(k, level, MANY_EDGES)
                    for k in parametric_candidates(crops, widest, candidates)
                ]
            candidates = _survivors(candidates, scene, crops)
        if candidates[0].side >= AMPLE_SIDE:
            break
    progress("estimating", top + 1, top + 1)
    return candidates[0]


def _start(schedule: Schedule | Learned) -> Array:
    """The refiner was trained to start from a small blob."""
    profile = cv2.getGaussianKernel(5, 1.0, cv2.CV_32F)
    return np.outer(profile, profile) if isinstance(schedule, Learned) else identity_kernel()


def _step(
    crops: list[Crop], widest: int, settings: BlindSettings, terms: Terms, candidate: Candidate
) -> Candidate:
    """A kernel that has its shape needs only half the rounds to take on a finer scale."""
    schedule = candidate.schedule
    if candidate.side >= SHAPED_SIDE and crops[0].grey.size > JUDGED_SIDE**2:
        schedule = replace(schedule, rounds=(schedule.rounds + 1) // 2)
    return replace(
        candidate, kernel=_improved(crops, candidate.kernel, widest, schedule, settings, terms)
    )


def _improved(
    crops: list[Crop],
    kernel: Array,
    widest: int,
    schedule: Schedule | Learned,
    settings: BlindSettings,
    terms: Terms,
) -> Array:
    if isinstance(schedule, Learned):
        return refine(crops, kernel, widest, schedule.rounds)
    return alternate(crops, kernel, widest, schedule, settings, terms)


def parametric_candidates(
    crops: list[Crop], widest: int, candidates: list[Candidate]
) -> list[Array]:
    """A disk or line far smaller than every candidate is only a part of the blur."""
    least = min(spread(candidate.kernel) for candidate in candidates) / 2
    return [kernel for kernel in parametric_blurs(crops, widest) if spread(kernel) > least]


def _survivors(candidates: list[Candidate], scene: Scene, crops: list[Crop]) -> list[Candidate]:
    """The candidates worth another level, best first."""
    if len(candidates) == 1:
        return candidates
    costs_on = [SparsityCost(crop) for crop in crops]
    frame = FrameZeros(
        scene, max(candidates, key=lambda g: g.side).poses(scene), candidates[0].level
    )

    def cost_of(candidate: Candidate) -> float:
        cost = mean_cost(costs_on, candidate.kernel) - CORRELATION_WEIGHT * frame.correlation(
            candidate.poses(scene)
        )
        return cost - HEAD_START * isinstance(candidate.schedule, Learned)

    costs = thread_map(cost_of, candidates)
    ranked = sorted(zip(costs, candidates, strict=True), key=lambda pair: pair[0])
    kept = [ranked[0][1]]
    for cost, candidate in ranked[1:]:
        hopeless = cost > ranked[0][0] + HOPELESS or candidate.side >= AMPLE_SIDE
        if not hopeless and not any(candidate.repeats(other) for other in kept):
            kept.append(candidate)
    return kept[:MOST_CANDIDATES]


def refined(
    scene: Scene,
    candidate: Candidate,
    count: int,
    schedule: Schedule | Learned,
    settings: BlindSettings,
    terms: Terms,
) -> Candidate:
    """More rounds at the candidate's own level, on `count` crops."""
    crops = scene.crops(candidate.level, candidate.side, count)
    widest = scene.widest_kernel(candidate.level)
    return replace(
        candidate, kernel=_improved(crops, candidate.kernel, widest, schedule, settings, terms)
    )


def estimate_kernel(grey: Array, settings: BlindSettings, terms: Terms) -> Array:
    """The paper's method alone, for learning its weights: one descent, with no checks."""
    scene = Scene(Analysis(grey), "encoded", settings.kernel_size)
    candidate = Candidate(identity_kernel(), scene.level_of(64), FEW_EDGES)
    for level in range(candidate.level, -1, -1):
        crops = scene.crops(level, candidate.side, SEARCH_CROPS)
        candidate = _step(crops, scene.widest_kernel(level), settings, terms, candidate.at(level))
    return refined(scene, candidate, REFINEMENT_CROPS, FINE, settings, terms).kernel


def final_fit(
    grey: Array, kernel: Array, settings: BlindSettings
) -> Callable[[Terms], KernelSystem]:
    """The equations of one more round after `estimate_kernel`, for any data terms."""
    return last_fit(
        Scene(Analysis(grey), "encoded").crops(0, max(kernel.shape), 1)[0], kernel, FINE, settings
    )
