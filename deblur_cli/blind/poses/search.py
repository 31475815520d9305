"""Coarse to fine: alternate between the latent image and the pose weights, from several starts."""

import math
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from deblur_cli.blind.alternation import Canvas, Schedule, weighted
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.kernel_fit import gradient_weights
from deblur_cli.blind.poses.fit import Cell, cut_cells, fit_poses
from deblur_cli.blind.poses.lattice import (
    enlarged,
    pruned_poses,
    with_neighbours,
    without_strays,
)
from deblur_cli.blind.scene import Scene
from deblur_cli.blind.score import Scorer
from deblur_cli.core.blur import kernel_at
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.fourier import fft, ifft
from deblur_cli.core.grid import gradient
from deblur_cli.core.operators.varying import LatticeBlur
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.poses import AMPLE_REACH, PoseWeights
from deblur_cli.core.progress import Progress
from deblur_cli.core.pyramid import STEP
from deblur_cli.core.tiling import Window
from deblur_cli.settings.blind import BlindSettings

# Few, strong edges bring out a faint trail that gentler schedules miss.
FEWEST_EDGES = Schedule(32, 8, edge_height=0.7, faintest=0.12, smoothness=0, rounds=6)
FIRM = Schedule(10, 3, edge_height=0.7, faintest=0.09, smoothness=0, rounds=5)
SETTLE = Schedule(4, 1.5, edge_height=0.7, faintest=0.08, smoothness=0, rounds=4)
RESHAPE = replace(SETTLE, first_weight=10, rounds=8)
REFINE = Schedule(1, 0.5, edge_height=0.7, faintest=0.035, smoothness=0, rounds=4)
# Candidates are compared on a picture of this side, or a larger one if the blur would be too small.
CHOICE_SIDES = (400, 1100)
CHOICE_REACH = 10
# Each candidate's schedule at each level, down to the one before that.
FROM_KERNEL = (SETTLE, SETTLE)
FROM_NO_BLUR = (
    (FEWEST_EDGES, FEWEST_EDGES, FIRM),
    (FEWEST_EDGES, FEWEST_EDGES, FIRM, FIRM, SETTLE),
)
SHORTEST_SIDE = 24

CELL_SIDE = 48
FEWEST_CELLS_PER_SIDE = 4
# Pictures of more pixels than this are sampled by four crops.
MOST_PIXELS = 450_000
SMALLEST_CROP = 320


class PoseSearch:
    """The stages of the search. Between them, poses are in the pixels of some level."""

    def __init__(
        self, scene: Scene, uniform: Candidate, settings: BlindSettings, terms: Terms
    ) -> None:
        self._scene, self._settings, self._terms = scene, settings, terms
        poses = PoseWeights.from_kernel(uniform.kernel, scene.shape_at(uniform.level))
        self._uniform = replace(poses.scaled(scene.shape), focal_length=settings.focal_length)
        coarsest, finest = (scene.level_of(side) for side in CHOICE_SIDES)
        self._top = int(math.log(min(scene.shape) / SHORTEST_SIDE, STEP))
        wanted = self._level_where(poses, CHOICE_REACH)
        self._choice = min(max(wanted, finest, 1), coarsest, self._top)

    def _level_where(self, blur: PoseWeights, reach: float) -> int:
        """The finest level at which `blur` reaches no further than `reach` pixels."""
        now = max(blur.reach) * self._scene.shape[0] / blur.shape[0]
        return max(0, math.ceil(math.log(now / reach, STEP)))

    def from_kernel(self) -> PoseWeights:
        """A quick trial, which shows whether there is any roll."""
        return self._grown(self._uniform, FROM_KERNEL)

    def from_trial(self, trial: PoseWeights) -> PoseWeights:
        """Strong roll leads the uniform kernel astray, so `trial` meets descents from no blur."""
        blank = replace(self._uniform, poses=np.zeros((1, 3)), weights=np.ones(1))
        grown = [trial, *thread_map(partial(self._grown, blank), FROM_NO_BLUR)]
        best = self._best(grown, self._choice)
        both = thread_map(partial(self.settled, best), (False, True))
        return self._best(list(both), max(self._choice - 1, 0))

    def settled(self, blur: PoseWeights, by_energy: bool = False) -> PoseWeights:
        """Where the rest of the frame hardly moved, a blurred corner moves the poses only if cells
        are weighted `by_energy`. That misleads on scenes with few edges."""
        return self._at(self._choice, blur, RESHAPE if by_energy else SETTLE, by_energy)

    def _best(self, blurs: list[PoseWeights], level: int) -> PoseWeights:
        shape = self._scene.shape_at(level)
        candidates = {Candidate(blur.scaled(shape), level, "poses"): blur for blur in blurs}
        return candidates[max(candidates, key=Scorer(self._scene, [*candidates]).zero_correlation)]

    def refined(self, blur: PoseWeights, progress: Progress) -> Candidate:
        """Carry `blur` down the pyramid while that can help. The result is about the mean pose."""
        last = min(self._level_where(blur, AMPLE_REACH), self._choice)
        levels = range(max(self._choice - 1, last), last - 1, -1)
        for done, level in enumerate(levels, 1):
            blur = self._at(level, blur, REFINE)
            progress("fitting poses", done, len(levels))
        return Candidate(enlarged(without_strays(blur).centred(), self._scene.shape), 0, "poses")

    def _grown(self, blur: PoseWeights, schedules: tuple[Schedule, ...]) -> PoseWeights:
        for remaining, schedule in zip(range(len(schedules), 0, -1), schedules, strict=True):
            blur = self._at(min(self._choice + remaining, self._top), blur, schedule)
        return blur.centred()

    def _at(
        self, level: int, blur: PoseWeights, schedule: Schedule, by_energy: bool = False
    ) -> PoseWeights:
        """Improve `blur` in the pixels of `level`. Its support follows its weights."""
        scene, settings, terms = self._scene, self._settings, self._terms
        shape, widest = scene.shape_at(level), scene.widest_kernel(level, by_map=False)
        blur = blur.scaled(shape).centred()
        windows = _windows(scene, level, max(SMALLEST_CROP, 8 * max(blur.reach)))
        room = tuple(2 * reach - 3 for reach in blur.reach)
        views = [(Canvas(scene.crop(level, window), room), window) for window in windows]
        quarter = slice(0, shape[0] // 2), slice(0, shape[1] // 2)

        for weight in np.geomspace(
            schedule.first_weight, schedule.last_weight, schedule.rounds
        ).tolist():
            candidates = with_neighbours(blur, widest // 2)
            now = weighted(
                settings, weight, kernel_at(candidates, quarter), scene.noise / STEP**level
            )
            measure = partial(_cells, candidates, now, schedule.edge_height, terms)
            cells = list(chain(*thread_map(measure, views)))
            blur = pruned_poses(
                fit_poses(candidates, cells, settings.gamma, by_energy),
                schedule.faintest,
            )
        return blur


def _windows(scene: Scene, level: int, side: int) -> list[Window]:
    """The whole picture, or in a large one the best crop of each quarter."""
    height, width = shape = scene.shape_at(level)
    if height * width <= max(MOST_PIXELS, 4 * side**2):
        return [(slice(0, height), slice(0, width))]
    return [scene.analysis.crops.windows(shape, side, corner=corner)[0] for corner in range(4)]


def _cells(
    blur: PoseWeights,
    settings: BlindSettings,
    edge_height: float,
    terms: Terms,
    view: tuple[Canvas, Window],
) -> list[Cell]:
    """The salient edges of one crop and what they leave unexplained, under the data terms."""
    canvas, (rows, columns) = view
    corner, grid = (rows.start, columns.start), canvas.grid
    operator = LatticeBlur(blur, grid, origin=corner)
    _, salient, filled = canvas.sharpen(operator, settings, edge_height)
    edges = np.array(salient)
    residual = (gradient(filled) - operator.forward(edges)) * canvas.known
    if canvas.trust is not None:
        edges, residual = edges * canvas.trust, residual * canvas.trust
    roots = np.sqrt(gradient_weights(terms, grid.shape))
    edges, residual = (grid.crop(ifft(fft(stack) * roots)) for stack in (edges, residual))
    side = min(CELL_SIDE, -(-min(blur.shape) // FEWEST_CELLS_PER_SIDE))
    return cut_cells(edges, residual, corner, side, blur.reach)
