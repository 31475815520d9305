"""The cells of a field: laying them out, filling them, and keeping neighbours consistent."""

import math
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from deblur_cli.analysis.blur_map import BlurMap
from deblur_cli.blind.candidate import mapped_kernel
from deblur_cli.core.arrays import Array
from deblur_cli.core.field import KernelField
from deblur_cli.core.kernels import pruned, recentred, rescaled

# The map is averaged over a Gaussian of this many cells.
MAP_WIDTH = 0.6
# What a like neighbour counts beside a cell's own kernel.
NEIGHBOUR_WEIGHT = 0.15
# A cell that is sure of its kernel heeds neighbours by this power of their similarity.
SELECTIVITY = 8


def lattice(shape: tuple[int, ...], spacing: int) -> KernelField:
    """Cells with no blur, centred on the frame."""
    rows, columns = (max(1, round(side / spacing)) for side in shape)
    corner = ((shape[0] - rows * spacing) // 2, (shape[1] - columns * spacing) // 2)
    return KernelField(np.ones((rows, columns, 1, 1), "f4"), spacing, (shape[0], shape[1]), corner)


def resampled(field: KernelField, cells: KernelField) -> KernelField:
    """The blur of `field` on other cells, which may be those of a resized picture."""
    factor = max(cells.shape) / max(field.shape)
    places = product(*((middles + 0.5) / factor - 0.5 for middles in cells.middles))
    kernels = [field.local_kernel(x, y) for y, x in places]
    if factor != 1:
        kernels = [recentred(pruned(rescaled(kernel, factor), 0.03, 0.01)) for kernel in kernels]
    return cells.with_kernels(kernels)


def mapped_field(blur_map: BlurMap, cells: KernelField, reduction: float) -> KernelField:
    """The lines and disks that the map shows, in cells of the picture reduced by `reduction`."""
    down, across = (
        np.exp(-0.5 * ((places / reduction - middles[:, None]) / (MAP_WIDTH * cells.spacing)) ** 2)
        for places, middles in zip((blur_map.rows, blur_map.columns), cells.middles, strict=True)
    )
    places = blur_map.merged
    total = down @ places.weight @ across.T + 1e-30
    means = (
        (down @ (plane * places.weight) @ across.T / total).ravel()
        for plane in (places.long, places.cos, places.sin, places.motion)
    )
    kernels = []
    for size, cos, sin, motion in zip(*means, strict=True):
        deviation = math.expm1(max(size, 0)) * blur_map.unit / reduction
        kernel = mapped_kernel(deviation, cos, sin, motion)
        kernels.append(cv2.GaussianBlur(np.pad(kernel, 2), (3, 3), 0.6))
    return cells.with_kernels(kernels)


def _unit_rows(field: KernelField) -> Array:
    """Their dot products are similarities, which forgive a pixel."""
    rows = np.array(
        [cv2.GaussianBlur(np.pad(kernel, 2), (0, 0), 1).ravel() for kernel in field.each]
    )
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def agreed(field: KernelField, certainty: Array) -> KernelField:
    """Blend each kernel with its like neighbours; one of no `certainty` (N,), with all of them."""
    rows, cells = _unit_rows(field), np.indices(field.kernels.shape[:2]).reshape(2, -1, 1)
    is_near = np.abs(cells - cells.mT).max(axis=0) <= 1
    likeness = (rows @ rows.T).clip(0, 1) ** (SELECTIVITY * certainty[:, None])
    weights = (NEIGHBOUR_WEIGHT * is_near * likeness + np.eye(len(rows))) * (certainty + 1e-6)
    weights /= weights.sum(axis=1, keepdims=True)
    mixed = weights.astype(np.float32) @ field.kernels.reshape(len(rows), -1)
    return replace(field, kernels=mixed.reshape(field.kernels.shape))
