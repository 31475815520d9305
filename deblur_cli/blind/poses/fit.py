"""The pose weights that best carry a latent image's edges to the blurred ones (Eq. 8).

The picture is cut into cells. Each has the normal equations of a uniform kernel, and a sparse
matrix turns pose weights into every cell's kernel. The slope comes from the true residual, so the
cells' approximate curvature affects how fast the alternation converges, not where.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product as pairs

import numpy as np
from scipy import sparse

from deblur_cli.core.arrays import Array
from deblur_cli.core.fourier import Shape, fast_size, fft, ifft, power, product
from deblur_cli.core.nonnegative import projected_descent
from deblur_cli.core.poses import PoseWeights, bilinear_taps

MOST_CELLS = 100
# Along each side of the frame.
POOLS = 4
# No cell is trusted as if its residual or energy were under this share of the usual one.
LEAST_SHARE = 0.2
# The latent image adapts to the present blur and so understates its error: step past the fit.
OVERSHOOT = 1.5
DESCENT_STEPS = 35
# Room for the edges' autocorrelation around a kernel, before it wraps.
WRAP_ROOM = 10


@dataclass(frozen=True)
class Cell:
    """A square of edges (C, side, side), with the residual from `reach` before it onwards."""

    x: float
    y: float
    energy: float
    edges: Array
    residual: Array


def cut_cells(
    edges: Array, residual: Array, corner: tuple[int, int], side: int, reach: Shape
) -> list[Cell]:
    """Cells of two stacks (C, H, W) whose first pixel is row and column `corner` of the picture.

    `residual` is the blurred picture less the reblurred one, filtered as `edges` are.
    """
    edges = np.pad(edges, [(0, 0), *((0, -length % side) for length in edges.shape[1:])])
    residual = np.pad(residual, [(0, 0), *((margin, margin + side) for margin in reach)])
    energies = np.einsum("chw,chw->hw", edges, edges)
    along = np.arange(side)
    cells = []
    for top, left in pairs(*(range(0, length, side) for length in energies.shape)):
        energy = energies[top : top + side, left : left + side]
        total = float(energy.sum())
        if total > 1e-6:
            x = corner[1] + left + energy.sum(axis=0) @ along / total
            y = corner[0] + top + energy.sum(axis=1) @ along / total
            around = residual[:, top : top + side + 2 * reach[0], left : left + side + 2 * reach[1]]
            cells.append(Cell(x, y, total, edges[:, top : top + side, left : left + side], around))
    return cells


def fit_poses(
    start: PoseWeights,
    cells: Sequence[Cell],
    gamma: float,
    by_energy: bool = False,
    pooled: bool = False,
) -> PoseWeights:
    """New weights for the poses of `start`, whose blur left the cells' residual.

    `gamma` is in hundredths of the edges' energy, as in the uniform fit. `by_energy` scales
    the cells by their energy instead of their residual. A `pooled` curvature is quicker.
    """
    if not cells:
        return start
    cells = _evened(cells, by_energy)
    side, reach = cells[0].edges.shape[1], start.reach
    height, width = (fast_size(max(side, 2 * margin + WRAP_ROOM)) for margin in reach)
    gather = _projection(start, cells, reach, (height, width))
    edges = np.array([cell.edges for cell in cells])
    curvature = power(fft(_widened(edges, (height, width)))).sum(axis=1)

    wide = fast_size(side + 2 * reach[0]), fast_size(side + 2 * reach[1])
    residuals = fft(_widened(np.array([cell.residual for cell in cells]), wide))
    right_sides = ifft(product(residuals, fft(_widened(edges, wide)), conjugate=True).sum(axis=1))
    right_side = (
        gather
        @ _widened(right_sides[:, : 2 * reach[0] + 1, : 2 * reach[1] + 1], (height, width)).ravel()
    )

    if pooled and len(cells) > POOLS**2:
        spots, curvature = _pooled(cells, curvature)
        gather = _projection(start, spots, reach, (height, width))
    scatter = gather.T
    energy = sum(cell.energy for cell in cells)
    ridge = gamma / 100 * energy

    def curve(change: Array) -> Array:
        kernels = (scatter @ change).reshape(curvature.shape)
        bent: Array = gather @ ifft(fft(kernels) * curvature).ravel() + ridge * change
        return bent

    first = start.weights.astype(np.float32)
    row_sums = 0.4 * (np.maximum(curve(np.ones_like(first)), 0) + energy)
    slope = ridge * first - OVERSHOOT * right_side
    weights = projected_descent(curve, first, slope, row_sums, DESCENT_STEPS)
    return replace(start, weights=weights / weights.sum()) if weights.any() else start


def _pooled(cells: Sequence[Cell], curvature: Array) -> tuple[list[Cell], Array]:
    """A cell at the middle of each part of the frame, with the sum of the curvatures there."""
    places = np.array([(cell.x, cell.y) for cell in cells])
    squares = (POOLS * (places - places.min(axis=0)) // (np.ptp(places, axis=0) + 1)) @ (1, POOLS)
    parts = [np.flatnonzero(squares == square) for square in np.unique(squares)]
    energies = np.array([cell.energy for cell in cells])
    middles = (np.average(places[part], axis=0, weights=energies[part]) for part in parts)
    spots = [replace(cells[0], x=x, y=y) for x, y in middles]
    return spots, np.array([curvature[part].sum(axis=0) for part in parts])


def _evened(cells: Sequence[Cell], by_energy: bool) -> list[Cell]:
    """Cells from all over the frame, scaled so that dim corners count too."""
    groups = np.array_split(np.arange(len(cells)), min(len(cells), MOST_CELLS))
    chosen = [
        max((cells[i] for i in group.tolist()), key=lambda cell: cell.energy) for group in groups
    ]
    if by_energy:
        sizes = np.array([cell.energy for cell in chosen])
        usual = np.median(sizes)
    else:
        sizes = np.array([np.vdot(cell.residual, cell.residual) for cell in chosen]) + 1e-9
        usual = sizes.mean()
    gains = ((sizes + LEAST_SHARE * usual) ** -0.5).tolist()
    return [
        Cell(cell.x, cell.y, cell.energy * gain**2, cell.edges * gain, cell.residual * gain)
        for cell, gain in zip(chosen, gains, strict=True)
    ]


def _widened(planes: Array, shape: Shape) -> Array:
    wide = np.zeros((*planes.shape[:-2], *shape), np.float32)
    wide[..., : planes.shape[-2], : planes.shape[-1]] = planes
    return wide


def _projection(
    blur: PoseWeights, cells: Sequence[Cell], reach: Shape, shape: Shape
) -> sparse.csr_array:
    """Row n is the kernels that pose n alone would give the cells, each in a plane of `shape`."""
    shifts = np.stack([blur.shifts(cell.x, cell.y) for cell in cells], axis=1)
    taps, shares = bilinear_taps(shifts.reshape(-1, 2), reach, shape[1])
    area = shape[0] * shape[1]
    taps += np.tile(np.arange(len(cells)) * area, len(shifts))
    rows = np.arange(len(shifts) + 1) * 4 * len(cells)
    values = shares.T.ravel().astype(np.float32)
    return sparse.csr_array((values, taps.T.ravel(), rows), shape=(len(shifts), len(cells) * area))
