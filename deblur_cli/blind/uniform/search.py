"""Coarse to fine: grow a kernel from nothing in a few ways, and keep those that score best."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from deblur_cli.analysis.picture import Analysis
from deblur_cli.blind.alternation import Schedule, alternate, last_fit
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.kernel_fit import KernelSystem
from deblur_cli.blind.refiner import refine
from deblur_cli.blind.scene import Scene
from deblur_cli.blind.score import Scorer
from deblur_cli.blind.uniform.parametric import mapped_blur, parametric_blurs
from deblur_cli.blind.uniform.streaks import streak_kernels
from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.kernels import AMPLE_THICKNESS, identity_kernel, thickness
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.progress import Progress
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
# The side of the picture where each descent starts. A coarse start finds wide blurs, but can
# mistake regular patterns for one.
STARTS: dict[str, list[tuple[int, Schedule | Learned]]] = {
    "learned": [(64, LEARNED), (56, replace(FALLING, rounds=6))],
    "l0": [(40, MANY_EDGES), (42, FALLING), (90, FEW_EDGES)],
}
# The picture's side from which candidates are scored, at which disks and lines join them, and at
# which light streaks do.
SCORED_SIDE, PARAMETRIC_SIDE, STREAK_SIDE = 200, 350, 900
BEAM_WIDTH = 2
# How many streaks are scored, and about the most that refining one adds to its score.
STREAKS, STREAK_HEAD_START = 3, 1.0
KEPT_LEVELS = 3
# Kernels this alike are one candidate, once they are wide enough to have a shape.
ALIKE = 0.9
SHAPED_SIDE = 13
SEARCH_CROPS = 2
REFINEMENT_CROPS = 4
# A kernel this wide in its own pixels is refined no further: finer scales hold little but noise.
AMPLE_SIDE = 110

Descent = tuple[Candidate, Schedule | Learned]


def search(
    scene: Scene,
    in_light: Scene | None,
    settings: BlindSettings,
    terms: Terms,
    progress: Progress,
    finest: int = 0,
) -> tuple[list[Candidate], list[Candidate]]:
    """Carry the best-scoring unlike candidates down the pyramid, to level `finest`. Returns them,
    best first; and the best ones of the last few levels.

    The search moves to the scene `in_light`, if given, once a light streak wins there.
    """
    starts = [
        (Candidate(_start(schedule), scene.level_of(side)), schedule)
        for side, schedule in STARTS[settings.estimator]
    ]
    starts.append((mapped_blur(scene), starts[0][1]))
    top = max(start.level for start, _ in starts)
    beam: list[Descent] = []
    leaders: list[Candidate] = []
    level, streak_level = top, scene.level_of(STREAK_SIDE)
    while level >= min(finest, top):
        progress("estimating", top - level, top + 1)
        beam = [(candidate.at(level), schedule) for candidate, schedule in beam]
        beam += [start for start in starts if start[0].level == level]
        # A lone candidate leaves nothing to choose, and refinement does this level anyway.
        if level > 0 or len(beam) > 1 or beam[0][0].side < SHAPED_SIDE:
            step = partial(_step, scene, settings, terms, is_alone=len(beam) == 1)
            beam = list(thread_map(step, beam))
        if level == scene.level_of(PARAMETRIC_SIDE):
            beam += [(c, MANY_EDGES) for c in parametric_candidates(scene, beam[0][0])]
        is_last = _is_ample(beam[0][0])
        if level <= scene.level_of(SCORED_SIDE) or is_last:
            beam = _best_unlike(scene, beam)
        if in_light and (level == streak_level or (is_last and level > streak_level)):
            # A swollen kernel ends the descent at a scale that is too coarse for short streaks.
            levels = sorted({level, max(streak_level, min(finest, level))})
            found = _streak_descents(in_light, levels, beam[0][0], starts[0][1], settings, terms)
            if found and (joined := _best_unlike(in_light, beam + found))[0] in found:
                scene, beam, level = in_light, joined, joined[0][0].level
        leaders.append(beam[0][0])
        if _is_ample(beam[0][0]):
            break
        level -= 1
    progress("estimating", top + 1, top + 1)
    return [candidate for candidate, _ in beam], leaders[-1 - KEPT_LEVELS :]


def _streak_descents(
    in_light: Scene,
    levels: list[int],
    leader: Candidate,
    schedule: Schedule | Learned,
    settings: BlindSettings,
    terms: Terms,
) -> list[Descent]:
    """The streaks that come near the `leader`, as they are and less their lights' own shapes."""
    streaks = [Candidate(k, n) for n in levels for k in streak_kernels(in_light, n, STREAKS)]
    if not streaks:
        return []
    scorer = Scorer(in_light, [leader, *streaks])
    bar = scorer.score(leader) - STREAK_HEAD_START
    near = [(c, schedule) for c in scorer.ranked(streaks)[:BEAM_WIDTH] if scorer.score(c) > bar]
    return near + list(thread_map(partial(_step, in_light, settings, terms), near))


def _is_ample(candidate: Candidate) -> bool:
    return candidate.side >= AMPLE_SIDE or thickness(candidate.kernel) >= AMPLE_THICKNESS


def _start(schedule: Schedule | Learned) -> Array:
    """The refiner was trained to start from a small blob."""
    profile = cv2.getGaussianKernel(5, 1.0, cv2.CV_32F)
    return np.outer(profile, profile) if isinstance(schedule, Learned) else identity_kernel()


def _step(
    scene: Scene, settings: BlindSettings, terms: Terms, descent: Descent, is_alone: bool = False
) -> Descent:
    """A kernel that has its shape needs only half the rounds to take on a finer scale, and a
    third if it has no other to beat."""
    candidate, schedule = descent
    is_large = math.prod(scene.shape_at(candidate.level)) > SCORED_SIDE**2
    divisor = (3 if is_alone else 2) if candidate.side >= SHAPED_SIDE and is_large else 1
    now = replace(schedule, rounds=-(-schedule.rounds // divisor))
    return improved(scene, candidate, SEARCH_CROPS, now, settings, terms), schedule


def improved(
    scene: Scene,
    candidate: Candidate,
    count: int,
    schedule: Schedule | Learned,
    settings: BlindSettings,
    terms: Terms,
) -> Candidate:
    """More rounds at the candidate's own level, on `count` crops."""
    level, kernel = candidate.level, candidate.kernel
    crops = scene.crops(level, candidate.side, count)
    # A light streak may show a wider blur than the map does.
    widest = min(max(scene.widest_kernel(level), candidate.side), scene.widest_kernel(level, False))
    if isinstance(schedule, Learned):
        return Candidate(refine(crops, kernel, widest, schedule.rounds), level)
    return Candidate(alternate(crops, kernel, widest, schedule, settings, terms), level)


def parametric_candidates(scene: Scene, like: Candidate) -> list[Candidate]:
    """The disk and the line that the spectrum shows at the level of `like`, if any."""
    crops = scene.crops(like.level, like.side, SEARCH_CROPS)
    blurs = parametric_blurs(crops, scene.widest_kernel(like.level))
    return [Candidate(kernel, like.level, kind) for kind, kernel in blurs.items()]


def _best_unlike(scene: Scene, beam: list[Descent]) -> list[Descent]:
    if len(beam) == 1:
        return beam
    schedules, kept = dict(beam), list[Candidate]()
    for candidate in Scorer(scene, list(schedules)).ranked(list(schedules)):
        # Small kernels all look alike, and another schedule may yet take one somewhere else.
        repeats = any(
            (candidate.side >= SHAPED_SIDE or schedules[candidate] == schedules[other])
            and kernel_similarity(candidate.kernel, other.kernel) > ALIKE
            for other in kept
        )
        if not kept or not (repeats or _is_ample(candidate)):
            kept.append(candidate)
    return [(candidate, schedules[candidate]) for candidate in kept[:BEAM_WIDTH]]


def estimate_kernel(grey: Array, settings: BlindSettings, terms: Terms) -> Array:
    """The paper's method alone, for learning its weights: one descent, with no checks."""
    scene = Scene(Analysis(grey), "encoded", settings.kernel_size)
    candidate = Candidate(identity_kernel(), scene.level_of(64))
    for level in range(candidate.level, -1, -1):
        candidate, _ = _step(scene, settings, terms, (candidate.at(level), FEW_EDGES))
    return improved(scene, candidate, REFINEMENT_CROPS, FINE, settings, terms).kernel


def final_fit(
    grey: Array, kernel: Array, settings: BlindSettings
) -> Callable[[Terms], KernelSystem]:
    """The equations of one more round after `estimate_kernel`, for any data terms."""
    return last_fit(
        Scene(Analysis(grey), "encoded").crops(0, max(kernel.shape), 1)[0], kernel, FINE, settings
    )
