"""The non-uniform blur operator: overlapping tiles, each with its local kernel.

Local kernels sit on a square lattice, and their outputs are interpolated bilinearly between its
nodes, so the blur varies without seams (the efficient filter flow of Hirsch et al.).
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import Blur, VaryingBlur, blur_reach
from deblur_cli.core.data_terms import INTENSITY_ONLY, Terms
from deblur_cli.core.field import KernelField
from deblur_cli.core.fourier import INVERSE, fast_size, kernel_spectrum, power
from deblur_cli.core.grid import Grid
from deblur_cli.core.operators.uniform import (
    Operator,
    Penalty,
    RecentFilters,
    UniformBlur,
    XUpdate,
    corrective_x_update,
    pinned_spectrum,
)
from deblur_cli.core.tiling import Window

# How far, in pixels, a typical tap may move from one node to the next.
DRIFT = 0.8
# A blur that reaches further is known less finely, and may drift in proportion.
CRISP_REACH = 28
SPACING_LIMITS = (24, 384)
# The least width of the blend between two nodes, as a share of their spacing.
FADE = 0.5
# How much the difference between neighbouring kernels damps a tile's inverse filter.
GUARD = 0.3


class _Axis:
    """The lattice along one axis. Tiles are cut from a periodic extension of the grid."""

    def __init__(self, length: int, step: int, reach: int, offset: int = 0) -> None:
        """The first node's cell starts `offset` pixels before the grid."""
        count = -(-(length + offset) // step)
        self.size = fast_size(step + int(np.ceil(FADE * step)) + 2 * reach + 2)
        # Whatever the quick size leaves over widens the fade, at most to a full linear blend.
        fade = min(step, self.size - step - 2 * reach - 2)
        margin = (self.size - step) // 2
        self.lead = margin + offset
        self.source = (np.arange((count - 1) * step + self.size) - self.lead) % length
        self.nodes = (np.arange(count) + 0.5) * step - 0.5 - offset
        self.spans = [slice(i * step, i * step + self.size) for i in range(count)]
        along = np.arange(self.size, dtype=np.float32) - margin - (step - 1) / 2
        # The end nodes rule alone out to the grid's rim.
        distance = np.abs(
            np.clip(
                along, -self.nodes[:, None] + self.nodes[0], self.nodes[-1] - self.nodes[:, None]
            )
        )
        used = (step + fade) / 2
        hats = np.clip((used - distance) / fade, 0, 1) * (np.abs(along) < used)
        self.hats, self.hat_of_node = np.unique(
            hats.astype(np.float32), axis=0, return_inverse=True
        )
        ramp = np.clip((self.size / 2 - np.abs(along)) / (self.size / 2 - used), 0, 1)
        self.taper = np.sin(np.pi / 2 * ramp) ** 2

    def fold(self, extended: Array, length: int) -> Array:
        """The adjoint of taking rows `source`."""
        folded = np.zeros((length, extended.shape[1]), np.float32)
        for start in range(0, len(extended), length):
            rows = extended[start : start + length]
            folded[: len(rows)] += rows
        return np.roll(folded, -self.lead, axis=0)


def _axes(blur: VaryingBlur, shape: tuple[int, int], corner: tuple[int, int]) -> list[_Axis]:
    """A field's own lattice, or one as fine as the poses need, on a grid from `corner`."""
    if isinstance(blur, KernelField):
        step = round(blur.spacing / np.ceil(blur.spacing / SPACING_LIMITS[1]))
        offsets = [round(at - start) % step for at, start in zip(corner, blur.corner, strict=True)]
        return list(map(_Axis, shape, (step, step), blur.reach, offsets, strict=False))
    drift = DRIFT * max(1.0, max(blur.reach) / CRISP_REACH)
    spacing = float(np.clip(drift / max(blur.variation, 1e-9), *SPACING_LIMITS))
    steps = [-(-length // int(np.ceil(length / spacing))) for length in shape]
    return list(map(_Axis, shape, steps, blur.reach, strict=False))


class LatticeBlur(Operator):
    """A varying blur, on a grid whose frame starts at `origin` (row, column) of its picture."""

    def __init__(
        self,
        blur: VaryingBlur,
        grid: Grid,
        terms: Terms = INTENSITY_ONLY,
        origin: tuple[int, int] = (0, 0),
    ) -> None:
        self.grid = grid
        top, left = origin[0] - grid.frame[0].start, origin[1] - grid.frame[1].start
        self._down, self._across = down, across = _axes(blur, grid.shape, (top, left))
        self._tile = (down.size, across.size)
        self._spectra = np.array(
            [
                kernel_spectrum(blur.local_kernel(left + x, top + y), self._tile)
                for y, x in product(down.nodes, across.nodes)
            ]
        )
        self._windows = list(product(down.spans, across.spans))
        # All nodes but the end ones share a hat.
        hats = [[np.outer(y, x) for x in across.hats] for y in down.hats]
        self._hats = [hats[i][j] for i, j in product(down.hat_of_node, across.hat_of_node)]
        self._taper = np.outer(down.taper, across.taper)
        self._data = pinned_spectrum(terms, self._tile)
        self._wiener_filters = RecentFilters()

    @cached_property
    def _power(self) -> Array:
        return _guarded_power(self._spectra.reshape(len(self._down.nodes), -1, *self._tile))

    @cached_property
    def _rim(self) -> Array:
        return np.outer(*map(_rim_fade, self.grid.shape, self.grid.frame, strict=False))

    def forward(self, plane: Array) -> Array:
        return self._filtered(plane, [self._spectra])[0]

    def adjoint(self, plane: Array) -> Array:
        if plane.ndim == 3:
            return np.array([self.adjoint(layer) for layer in plane])
        total = self._blank()
        known = self._blank()
        self._inside(known)[:] = plane
        for window, hat, spectrum in zip(self._windows, self._hats, self._spectra, strict=True):
            tile = cv2.mulSpectrums(cv2.dft(known[window] * hat), spectrum, 0, conjB=True)
            total[window] += cv2.dft(tile, flags=INVERSE)
        height, width = self.grid.shape
        return np.ascontiguousarray(self._across.fold(self._down.fold(total, height).T, width).T)

    def wieners(self, residual: Array, penalties: Sequence[Penalty]) -> list[Array]:
        """Each tile is inverted with its own kernel, so this is close to exact, not exact."""
        return self._filtered(residual * self._rim, [*map(self._wiener, penalties)], inverse=True)

    def x_update(self, blurred: Array) -> XUpdate:
        return corrective_x_update(self, blurred)

    def _wiener(self, penalty: Penalty) -> Array:
        if penalty not in self._wiener_filters:
            denominator = self._power + penalty.spectrum(self._tile) / self._data
            self._wiener_filters[penalty] = np.divide(self._spectra, denominator, out=denominator)
        return self._wiener_filters[penalty]

    def _filtered(self, plane: Array, filters: list[Array], inverse: bool = False) -> list[Array]:
        """Each of `filters` has a spectrum for every tile."""
        if plane.ndim == 3:
            layers = (self._filtered(layer, filters, inverse) for layer in plane)
            return [np.array(stack) for stack in zip(*layers, strict=True)]
        extended = plane.take(self._down.source, axis=0).take(self._across.source, axis=1)
        totals = [self._blank() for _ in filters]
        for window, hat, *spectra in zip(self._windows, self._hats, *filters, strict=True):
            # An inverse filter reaches past the tile's margin, and would ring at a hard cut.
            tile = cv2.dft(extended[window] * self._taper if inverse else extended[window])
            for total, spectrum in zip(totals, spectra, strict=True):
                filtered = cv2.mulSpectrums(tile, spectrum, 0, conjB=inverse)
                cv2.accumulateProduct(cv2.dft(filtered, filtered, INVERSE), hat, total[window])
        return [self._inside(total).copy() for total in totals]

    def _blank(self) -> Array:
        return np.zeros((len(self._down.source), len(self._across.source)), np.float32)

    def _inside(self, extended: Array) -> Array:
        height, width = self.grid.shape
        return extended[self._down.lead :, self._across.lead :][:height, :width]


def _guarded_power(lattice: Array) -> Array:
    """|K|^2 per tile, raised where neighbours differ: what one kernel erases, the next may pass."""
    total = power(lattice)
    for axis in (0, 1):
        disagreement = GUARD * power(np.diff(lattice, axis=axis))
        along, step = np.moveaxis(total, axis, 0), np.moveaxis(disagreement, axis, 0)
        along[1:] += step
        along[:-1] += step
    return total.reshape(-1, *lattice.shape[2:])


def _rim_fade(length: int, frame: slice) -> Array:
    """Where the grid wraps round, unlike kernels meet, and inverting a residual there diverges."""
    ramp = np.interp(np.arange(length), (-1, frame.start, frame.stop - 1, length), (0, 1, 1, 0))
    return np.square(ramp, dtype=np.float32)


def blur_operator(
    blur: Blur, grid: Grid, terms: Terms = INTENSITY_ONLY, origin: tuple[int, int] = (0, 0)
) -> Operator:
    """The operator for any model of blur, on the part of the picture that starts at `origin`."""
    if isinstance(blur, KernelField) and len(blur.each) == 1:
        return UniformBlur(blur.each[0], grid, terms)
    if isinstance(blur, VaryingBlur):
        return LatticeBlur(blur, grid, terms, origin)
    return UniformBlur(blur, grid, terms)


class WindowBlur:
    """A blur on planes that cover just the part `window` of its picture, and go on as they end."""

    def __init__(self, blur: Blur, window: Window) -> None:
        shape = tuple(span.stop - span.start for span in window)
        self._grid = Grid.around(shape, tuple(2 * reach + 1 for reach in blur_reach(blur)))
        self._operator = blur_operator(blur, self._grid, origin=(window[0].start, window[1].start))

    def forward(self, plane: Array) -> Array:
        return self._grid.crop(self._operator.forward(self._grid.extend(plane)))

    def adjoint(self, residual: Array) -> Array:
        """Less what falls outside the window."""
        return self._grid.crop(self._operator.adjoint(self._grid.embed(residual)))

    def wiener(self, residual: Array, penalty: Penalty) -> Array:
        return self._grid.crop(self._operator.wiener(self._grid.pad(residual), penalty))
