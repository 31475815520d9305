"""Coarse to fine: alternate between the latent image and the pose weights, from rival starts."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from deblur_cli.analysis.spectral_zeros import contrast, spread_windows
from deblur_cli.blind.alternation import Canvas, Tactic, weighted
from deblur_cli.blind.kernel_fit import gradient_weights
from deblur_cli.blind.poses.fit import Cell, cut_cells, fit_poses
from deblur_cli.blind.poses.lattice import (
    enlarged,
    pruned_poses,
    with_neighbours,
    without_strays,
)
from deblur_cli.blind.scene import Crop, Scene
from deblur_cli.blind.uniform.search import widest_kernel
from deblur_cli.blind.zero_correlation import (
    FrameJudge,
    level_where,
    part_of,
    whole_crop,
)
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.fourier import fft, ifft
from deblur_cli.core.grid import gradient
from deblur_cli.core.operators.pose_blur import PoseBlur
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.poses import AMPLE_REACH, PoseWeights, kernel_at
from deblur_cli.core.progress import Progress
from deblur_cli.core.pyramid import STEP
from deblur_cli.core.tiling import Window
from deblur_cli.settings.blind import BlindSettings

# Few, strong edges pull out a faint trail that gentler tactics leave for the scene to explain.
BOLD = Tactic(32, 8, edge_height=0.7, faintest=0.12, smoothness=0, rounds=6)
FIRM = Tactic(10, 3, edge_height=0.7, faintest=0.09, smoothness=0, rounds=5)
SETTLE = Tactic(4, 1.5, edge_height=0.7, faintest=0.08, smoothness=0, rounds=4)
RESHAPE = replace(SETTLE, first_weight=10, rounds=8)
REFINE = Tactic(1, 0.5, edge_height=0.7, faintest=0.035, smoothness=0, rounds=4)
# Rivals are compared on a picture of this side, or a larger one if the blur would be too small.
CHOICE_SIDES = (400, 1100)
CHOICE_REACH = 10
# Each rival's tactic at each level, down to the one before that.
FROM_KERNEL = (SETTLE, SETTLE)
FROM_NO_BLUR = ((BOLD, BOLD, FIRM), (BOLD, BOLD, FIRM, FIRM, SETTLE))
SHORTEST_SIDE = 24

CELL_SIDE = 48
FEWEST_CELLS_PER_SIDE = 4
# Pictures of more pixels than this are sampled by four crops.
MOST_PIXELS = 450_000
SMALLEST_CROP = 320
CROP_PLACES = (0.08, 0.16, 0.24, 0.76, 0.84, 0.92)


class PoseSearch:
    """The stages of the search. Until `at_full_size`, poses are in the pixels of some level."""

    def __init__(
        self, scene: Scene, uniform: PoseWeights, settings: BlindSettings, terms: Terms
    ) -> None:
        self._scene, self._settings, self._terms = scene, settings, terms
        self._uniform = replace(uniform.scaled(scene.shape), focal_length=settings.focal_length)
        coarsest, finest = (scene.level_of(side) for side in CHOICE_SIDES)
        self._top = int(math.log(min(scene.shape) / SHORTEST_SIDE, STEP))
        wanted = level_where(scene, uniform, CHOICE_REACH)
        self._choice = min(max(wanted, finest, 1), coarsest, self._top)

    def from_kernel(self) -> PoseWeights:
        return self._grown(self._uniform, FROM_KERNEL)

    def best_of(self, first: PoseWeights, contested: bool) -> PoseWeights:
        """If `contested`, `first` meets rivals that owe nothing to the uniform kernel."""
        if not contested:
            return self._at(self._choice, first, SETTLE)
        blank = replace(self._uniform, poses=np.zeros((1, 3)), weights=np.ones(1))
        rivals = [first, *thread_map(partial(self._grown, blank), FROM_NO_BLUR)]
        best = max(rivals, key=FrameJudge(self._scene, first, self._choice).match)

        # Where the rest of the frame hardly moved, only an equal say lets a blurred corner pull
        # the poses its way. But that misleads on scenes with few edges, so both are tried.
        def settled(equal_say: bool) -> PoseWeights:
            return self._at(self._choice, best, RESHAPE if equal_say else SETTLE, equal_say)

        judge = FrameJudge(self._scene, best, self._choice - 1)
        return max(thread_map(settled, (False, True)), key=judge.match)

    def refined(self, blur: PoseWeights, progress: Progress) -> PoseWeights:
        """Carry the winner down the pyramid, for as long as finer scales can help."""
        last = min(level_where(self._scene, blur, AMPLE_REACH), self._choice)
        levels = range(max(self._choice - 1, last), last - 1, -1)
        for done, level in enumerate(levels, 1):
            blur = self._at(level, blur, REFINE)
            progress("fitting poses", done, len(levels))
        return blur

    def at_full_size(self, blur: PoseWeights) -> PoseWeights:
        return enlarged(without_strays(blur).centred(), self._scene.shape)

    def _grown(self, blur: PoseWeights, tactics: tuple[Tactic, ...]) -> PoseWeights:
        for remaining, tactic in zip(range(len(tactics), 0, -1), tactics, strict=True):
            blur = self._at(min(self._choice + remaining, self._top), blur, tactic)
        return blur.centred()

    def _at(
        self, level: int, blur: PoseWeights, tactic: Tactic, equal_say: bool = False
    ) -> PoseWeights:
        whole = whole_crop(self._scene, level)
        widest = widest_kernel(self._scene, level, self._settings)
        return alternate_poses(whole, blur, widest, tactic, self._settings, self._terms, equal_say)


def alternate_poses(
    whole: Crop,
    blur: PoseWeights,
    widest: int,
    tactic: Tactic,
    settings: BlindSettings,
    terms: Terms,
    equal_say: bool,
) -> PoseWeights:
    """Improve `blur` in the pixels of `whole`. Its support follows its weights, up to `widest`."""
    shape = whole.grey.shape
    blur = blur.scaled(shape).centred()
    windows = _windows(whole, max(SMALLEST_CROP, 8 * max(blur.reach)))
    room = tuple(2 * reach - 3 for reach in blur.reach)
    views = [(Canvas(part_of(whole, window), room), window) for window in windows]
    quarter = slice(0, shape[0] // 2), slice(0, shape[1] // 2)

    for weight in np.geomspace(tactic.first_weight, tactic.last_weight, tactic.rounds).tolist():
        candidates = with_neighbours(blur, widest // 2)
        now = weighted(settings, weight, kernel_at(candidates, quarter), whole.noise)
        measure = partial(_cells, candidates, now, tactic.edge_height, terms)
        cells = list(chain(*thread_map(measure, views)))
        blur = pruned_poses(
            fit_poses(candidates, cells, settings.gamma, equal_say), tactic.faintest
        )
    return blur


def _windows(whole: Crop, side: int) -> list[Window]:
    """The whole picture, or in a large one the best crop of each quarter."""
    height, width = whole.grey.shape
    if height * width <= max(MOST_PIXELS, 4 * side**2):
        return [(slice(0, height), slice(0, width))]
    quarters: dict[tuple[bool, bool], list[Window]] = defaultdict(list)
    for rows, columns in spread_windows((height, width), side, CROP_PLACES):
        quarter = rows.start + rows.stop > height, columns.start + columns.stop > width
        quarters[quarter].append((rows, columns))

    def interest(window: Window) -> float:
        return contrast(whole.grey[window], whole.clipped[window])

    return [max(windows, key=interest) for windows in quarters.values()]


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
    operator = PoseBlur(blur, grid, origin=corner)
    _, salient, filled = canvas.sharpen(operator, settings, edge_height)
    edges = np.array(salient)
    residual = (gradient(filled) - operator.forward(edges)) * canvas.known
    if canvas.trust is not None:
        edges, residual = edges * canvas.trust, residual * canvas.trust
    roots = np.sqrt(gradient_weights(terms, grid.shape))
    edges, residual = (grid.crop(ifft(fft(stack) * roots)) for stack in (edges, residual))
    side = min(CELL_SIDE, -(-min(blur.shape) // FEWEST_CELLS_PER_SIDE))
    return cut_cells(edges, residual, corner, side, blur.reach)
