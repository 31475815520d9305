"""Coarse to fine: grow a kernel from nothing, a few ways, and keep the one with most evidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from deblur_cli.blind.alternation import Tactic, alternate, last_fit
from deblur_cli.blind.cost import Evidence, mean_cost
from deblur_cli.blind.kernel_fit import KernelSystem
from deblur_cli.blind.scene import Crop, Scene
from deblur_cli.blind.uniform.parametric import simple_blurs
from deblur_cli.blind.uniform.refiner import refine
from deblur_cli.blind.zero_correlation import FrameJudge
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
    """The tactic that leaves both steps to the kernel refiner."""

    rounds: int


BOLD = Tactic(6, 2, edge_height=2, faintest=0.07, smoothness=0.1, rounds=8)
STEADY = Tactic(4, 0.8, edge_height=0.9, faintest=0.06, smoothness=0.08, rounds=10)
GENTLE = Tactic(3, 1, edge_height=1, faintest=0.1, smoothness=0.05, rounds=8)
FINE = Tactic(1.5, 1, edge_height=0.7, faintest=0.02, smoothness=0.01, rounds=6)
LEARNED = Learned(rounds=3)
# Where each rival starts, as the side of the picture there. A coarse start finds wide blurs, but
# can mistake lines of text and other regular patterns for one.
STARTS: dict[str, list[tuple[int, Tactic | Learned]]] = {
    "learned": [(64, LEARNED), (56, replace(STEADY, rounds=6))],
    "l0": [(40, GENTLE), (42, STEADY), (90, BOLD)],
}
# Rivals are compared once the picture is this large, and joined by simple blurs at that size.
JUDGED_SIDE = 200
SEEDED_SIDE = 350
MOST_RIVALS = 3
# L0 rivals are tuned to nearly the cost that judges them, which flatters them by this much.
HEAD_START = 0.1
# What a perfect match of the blur's imprint in the spectrum is worth, in units of that cost.
IMPRINT_WEIGHT = 0.4
# A rival is dropped when it trails by this much evidence, or is this like a better one.
HOPELESS = 0.06
ALIKE = 0.9
SHAPED_SIDE = 13
SEARCH_CROPS = 2
FINISH_CROPS = 4

# Unless a size is given, a kernel may span this share of the picture's shorter side.
WIDEST_SHARE = 0.3
# A kernel this wide in its own pixels is refined no further: finer scales hold little but noise.
AMPLE_SIDE = 110


@dataclass(frozen=True, eq=False)
class Guess:
    """A kernel in the pixels of one level of the pyramid, and the tactic that pursues it."""

    kernel: Array
    level: int
    tactic: Tactic | Learned

    @property
    def side(self) -> int:
        return int(max(self.kernel.shape))

    def at(self, level: int) -> "Guess":
        if level == self.level:
            return self
        larger = pruned(rescaled(self.kernel, STEP ** (self.level - level)), 0.01, 0)
        return Guess(recentred(larger), level, self.tactic)

    def poses(self, scene: Scene) -> PoseWeights:
        return PoseWeights.from_kernel(self.kernel, scene.shape_at(self.level))

    def repeats(self, other: "Guess") -> bool:
        """Small kernels all look alike, and another tactic may yet take one somewhere else."""
        settled = self.side >= SHAPED_SIDE or self.tactic == other.tactic
        return settled and kernel_similarity(self.kernel, other.kernel) > ALIKE


def widest_kernel(scene: Scene, level: int, settings: BlindSettings) -> int:
    shorter = min(scene.shape_at(level))
    if settings.kernel_size is None:
        return min(max(7, int(WIDEST_SHARE * shorter)), shorter - 1)
    return min(max(3, round(settings.kernel_size / STEP**level)), shorter - 1)


def search(scene: Scene, settings: BlindSettings, terms: Terms, progress: Progress) -> Guess:
    """Carry rival guesses down the pyramid, dropping those that lose or repeat another."""
    plans = STARTS[settings.estimator]
    starts = [Guess(_start(tactic), scene.level_of(side), tactic) for side, tactic in plans]
    top = max(start.level for start in starts)
    rivals: list[Guess] = []
    for level in range(top, -1, -1):
        progress("estimating", top - level, top + 1)
        rivals = [guess.at(level) for guess in rivals]
        rivals += [start for start in starts if start.level == level]
        if level == 0 and len(rivals) == 1 and rivals[0].side >= SHAPED_SIDE:
            break  # nothing is left to choose, and finishing does this level anyway
        crops = scene.crops(level, max(guess.side for guess in rivals), SEARCH_CROPS)
        widest = widest_kernel(scene, level, settings)
        step = partial(_step, crops, widest, settings, terms)
        rivals = list(thread_map(step, rivals))
        if level <= scene.level_of(JUDGED_SIDE):
            if level == scene.level_of(SEEDED_SIDE):
                rivals += [Guess(k, level, GENTLE) for k in simple_rivals(crops, widest, rivals)]
            rivals = _survivors(rivals, scene, crops)
        if rivals[0].side >= AMPLE_SIDE:
            break
    progress("estimating", top + 1, top + 1)
    return rivals[0]


def _start(tactic: Tactic | Learned) -> Array:
    """The refiner was trained to start from a small blob."""
    profile = cv2.getGaussianKernel(5, 1.0, cv2.CV_32F)
    return np.outer(profile, profile) if isinstance(tactic, Learned) else identity_kernel()


def _step(
    crops: list[Crop], widest: int, settings: BlindSettings, terms: Terms, guess: Guess
) -> Guess:
    """A kernel that has its shape needs only half the rounds to take on a finer scale."""
    tactic = guess.tactic
    if guess.side >= SHAPED_SIDE and crops[0].grey.size > JUDGED_SIDE**2:
        tactic = replace(tactic, rounds=(tactic.rounds + 1) // 2)
    return replace(guess, kernel=_improved(crops, guess.kernel, widest, tactic, settings, terms))


def _improved(
    crops: list[Crop],
    kernel: Array,
    widest: int,
    tactic: Tactic | Learned,
    settings: BlindSettings,
    terms: Terms,
) -> Array:
    if isinstance(tactic, Learned):
        return refine(crops, kernel, widest, tactic.rounds)
    return alternate(crops, kernel, widest, tactic, settings, terms)


def simple_rivals(crops: list[Crop], widest: int, rivals: list[Guess]) -> list[Array]:
    """A simple blur far smaller than every guess is only a part of the blur: defocus with shake."""
    least = min(spread(guess.kernel) for guess in rivals) / 2
    return [kernel for kernel in simple_blurs(crops, widest) if spread(kernel) > least]


def _survivors(rivals: list[Guess], scene: Scene, crops: list[Crop]) -> list[Guess]:
    """The rivals worth another level, best first."""
    if len(rivals) == 1:
        return rivals
    judges = [Evidence(crop) for crop in crops]
    frame = FrameJudge(scene, max(rivals, key=lambda g: g.side).poses(scene), rivals[0].level)

    def cost_of(guess: Guess) -> float:
        cost = mean_cost(judges, guess.kernel) - IMPRINT_WEIGHT * frame.match(guess.poses(scene))
        return cost - HEAD_START * isinstance(guess.tactic, Learned)

    costs = thread_map(cost_of, rivals)
    ranked = sorted(zip(costs, rivals, strict=True), key=lambda pair: pair[0])
    kept = [ranked[0][1]]
    for cost, guess in ranked[1:]:
        hopeless = cost > ranked[0][0] + HOPELESS or guess.side >= AMPLE_SIDE
        if not hopeless and not any(guess.repeats(other) for other in kept):
            kept.append(guess)
    return kept[:MOST_RIVALS]


def polish(
    scene: Scene,
    guess: Guess,
    count: int,
    tactic: Tactic | Learned,
    settings: BlindSettings,
    terms: Terms,
) -> Guess:
    """More rounds at the guess's own level, on `count` crops."""
    crops = scene.crops(guess.level, guess.side, count)
    widest = widest_kernel(scene, guess.level, settings)
    return replace(guess, kernel=_improved(crops, guess.kernel, widest, tactic, settings, terms))


def estimate_kernel(grey: Array, settings: BlindSettings, terms: Terms) -> Array:
    """The paper's method alone, for learning its weights: one descent, with no checks."""
    scene = Scene(grey)
    guess = Guess(identity_kernel(), scene.level_of(64), BOLD)
    for level in range(guess.level, -1, -1):
        crops = scene.crops(level, guess.side, SEARCH_CROPS)
        guess = _step(
            crops, widest_kernel(scene, level, settings), settings, terms, guess.at(level)
        )
    return polish(scene, guess, FINISH_CROPS, FINE, settings, terms).kernel


def final_fit(
    grey: Array, kernel: Array, settings: BlindSettings
) -> Callable[[Terms], KernelSystem]:
    """The equations of one more round after `estimate_kernel`, for any data terms."""
    return last_fit(Scene(grey).crops(0, max(kernel.shape), 1)[0], kernel, FINE, settings)
