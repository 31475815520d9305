"""Coarse to fine: refine a kernel for each cell of the frame, from the edges around it."""

import math
from itertools import product

import numpy as np

from deblur_cli.analysis.crops import centred_window
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.local.lattice import agreed, lattice, mapped_field, resampled
from deblur_cli.blind.refiner import View, corrected, find_edges
from deblur_cli.blind.scene import Scene
from deblur_cli.core.arrays import Array
from deblur_cli.core.field import KernelField
from deblur_cli.core.kernels import AMPLE_THICKNESS, exactly_centred, pruned, recentred, thickness
from deblur_cli.core.operators.varying import blur_operator
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.progress import Progress
from deblur_cli.core.pyramid import STEP
from deblur_cli.core.tiling import Window, map_tiles

# A cell's side at every level: this many pixels, or this many deviations of the blur.
SPACING, SPACING_SPREADS = 64, 5
# Each kernel is fitted to a window of this many cells, so neighbours share most of their edges.
WINDOW_CELLS = 3
# Sides of the picture: where a descent starts, where starts are compared at the coarsest, and up
# to which it is read whole. At finer levels each cell is sampled by one crop.
TOP_SIDE, TRIAL_SIDE, WHOLE_SIDE = 220, 300, 1000
SAMPLE_SIDE = 160
# A blur of this deviation in its own pixels is refined no further.
AMPLE_SPREAD = 15.0
WIDEST = 75
# A kernel grows little in one round, and cleaning its square takes a third of the time.
ROOM = 6
# A window sees few edges, so its kernel has more specks than the whole frame's.
FAINTEST, SMALLEST_ISLAND = 0.04, 0.1
# A cell with this share of the median energy of edges trusts them by half.
LEAST_ENERGY = 0.3


class FieldSearch:
    """The stages of the search. Each gives a candidate at a level of its own."""

    def __init__(self, scene: Scene, uniform: Candidate) -> None:
        self._scene, self._uniform = scene, uniform
        self._spread = max(uniform.spread, scene.analysis.blur_map.spread(0.6), 1)
        by_spread = math.ceil(math.log(self._spread / AMPLE_SPREAD, STEP))
        by_thickness = round(math.log(thickness(uniform.kernel) / AMPLE_THICKNESS, STEP))
        self._last = max(0, by_spread, min(by_thickness + uniform.level, uniform.level))
        self._whole = max(self._last, scene.level_of(WHOLE_SIDE))
        self._trial = max(self._whole, min(scene.level_of(TRIAL_SIDE), self._whole + 2))

    @staticmethod
    def trial_level(scene: Scene) -> int:
        """The finest at which a trial may need its start."""
        return min(scene.level_of(TRIAL_SIDE), scene.level_of(WHOLE_SIDE) + 2)

    def from_kernel(self) -> Candidate:
        """A quick trial."""
        start = KernelField.of(self._uniform.kernel, self._scene.shape_at(self._uniform.level))
        return self.improved(Candidate(start, self._uniform.level, "field"), self._trial, 2)

    def from_map(self) -> Candidate:
        """At the trial's level. Where the blur varies much, no one kernel is a good start."""
        top = max(self._scene.level_of(TOP_SIDE), self._trial)
        field = mapped_field(self._scene.analysis.blur_map, self._lattice(top), STEP**top)
        candidate = Candidate(field, top, "field")
        for level in range(top, self._trial - 1, -1):
            candidate = self.improved(candidate, level, 3)
        return candidate

    def nearly_whole(self, rough: Candidate) -> Candidate:
        """Fine enough to tell the tone by."""
        return self.improved(rough, max(rough.level - 1, self._whole), 1)

    def refined(self, rough: Candidate, progress: Progress) -> Candidate:
        finer = [*reversed(range(self._last, self._whole, 2))]
        levels = [self._whole] * (2 if len(finer) < 2 else 1) + finer
        for done, level in enumerate(levels, 1):
            rough = self.improved(rough, level, 1)
            progress("fitting local kernels", done, len(levels))
        return rough

    def _lattice(self, level: int) -> KernelField:
        read = max(level, self._whole)
        spacing = max(SPACING, SPACING_SPREADS * self._spread / STEP**read)
        return lattice(self._scene.shape_at(level), round(spacing * STEP ** (read - level)))

    def improved(self, candidate: Candidate, level: int, rounds: int) -> Candidate:
        field = candidate.blur
        assert isinstance(field, KernelField)
        if level != candidate.level or len(field.each) == 1:
            field = resampled(field, self._lattice(level))
        for _ in range(rounds):
            fits = self._sampled(field, level) if level < self._whole else self._cut(field, level)
            field = _refitted(field, fits, min(WIDEST, self._scene.widest_kernel(level, False)))
        return Candidate(field, level, "field")

    def _edges(self, blur: Array | KernelField, reach: int, level: int, window: Window) -> Array:
        """(2, 2, H, W): `find_edges` in a window."""
        crop = self._scene.crop(level, window)
        view = View.of(crop.grey, 2 * reach + 9, crop.clipped)
        operator = blur_operator(blur, view.grid, origin=(window[0].start, window[1].start))
        return view.grid.crop(np.array(find_edges(view, operator)))

    def _cut(self, field: KernelField, level: int) -> list[Array]:
        """Each cell's window, from one reading of the frame."""

        def read(window: Window) -> Array:
            return np.dstack([*np.concatenate(self._edges(field, max(field.reach), level, window))])

        frame = map_tiles(read, field.shape, 720, max(field.reach) + 16)
        half = round(WINDOW_CELLS * field.spacing / 2)
        planes = np.pad(frame.transpose(2, 0, 1), ((0, 0), (half, half), (half, half)))
        planes = planes.reshape(2, 2, *planes.shape[1:])
        rows, columns = (middles.astype(int) for middles in field.middles)
        return [planes[..., y : y + 2 * half, x : x + 2 * half] for y, x in product(rows, columns)]

    def _sampled(self, field: KernelField, level: int) -> list[Array]:
        side = max(SAMPLE_SIDE, 6 * max(field.reach))

        def read(cell: tuple[Array, tuple[float, float]]) -> Array:
            kernel, window = recentred(cell[0]), centred_window(field.shape, side, cell[1])
            return self._edges(kernel, max(kernel.shape) // 2, level, window)

        return list(thread_map(read, list(zip(field.each, product(*field.middles), strict=True))))


def _refitted(field: KernelField, fits: list[Array], widest: int) -> KernelField:
    rows, columns = (np.sin(np.pi * (np.arange(n) + 0.5) / n) for n in fits[0].shape[2:])
    taper = np.outer(rows, columns).astype(np.float32)
    energy = np.array([np.square(edges * taper).sum() for edges, _ in fits])
    least = LEAST_ENERGY * float(np.median(energy)) + 0.01 * float(energy.mean()) + 1e-9

    def refit(cell: tuple[Array, Array]) -> Array:
        edges, residual = cell[1] * taper
        kernel = corrected(recentred(cell[0]), [(edges, residual)], least, ROOM)
        # Every kernel has its centre of mass at its origin, or parts would shift apart.
        return exactly_centred(pruned(kernel, FAINTEST, SMALLEST_ISLAND), widest)

    kernels = list(thread_map(refit, list(zip(field.each, fits, strict=True))))
    return agreed(field.with_kernels(kernels), energy / (energy + least))
