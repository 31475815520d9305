"""Moving an aligned guide onto the mean pose of the exposure.

The aligner leans towards where the camera dwelt longest. Once the guide is nearly in place, the
local kernels that turn it into the blurred shot can be solved for, and their centres of mass say
how far off it still is.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from deblur_cli.core.arrays import Array, fitted, resize, to_grey
from deblur_cli.core.nonnegative import projected_descent
from deblur_cli.core.srgb import to_linear
from deblur_cli.networks.constants import CLIPPED

# Kernels are solved at this size, one for each cell, and reach this many of its pixels.
SIDE = 208
CELL = 16
REACH = 6
# Gaussian widths, in cells: of the pixels that a kernel is fitted to, and of the final field.
FIT_WIDTH = 0.7
FIELD_WIDTH = 1.0
SOLVER_ROUNDS = 80
# Pulls the field to zero where no cell is trusted.
SHRINKAGE = 0.05


def mean_pose_shift(blurred: Array, warped: Array, valid: Array, linear: bool) -> Array:
    """(H, W, 2): what to add to the flow. `linear` says that the blur mixed linear light."""
    size = fitted(blurred.shape, min(SIDE, max(blurred.shape) / 2))
    cells = (size[0] // CELL, size[1] // CELL)
    if min(cells) < 2:
        return np.zeros((*valid.shape, 2), np.float32)
    shape = (cells[0] * CELL, cells[1] * CELL)
    rows = _equations(
        blurred, cv2.blendLinear(warped, blurred, valid, 1 - valid), valid, linear, shape
    )
    rows = rows.reshape(cells[0], CELL, cells[1], CELL, -1).swapaxes(1, 2)
    rows = rows.reshape(cells[0] * cells[1], CELL * CELL, -1)

    # The second fit plays down what the first could not explain: occlusions and moving things.
    residual = rows[..., :-1] @ _kernels(rows, cells) - rows[..., -1:]
    rows /= np.sqrt(1 + (residual / (4 * np.median(np.abs(residual)) + 1e-6)) ** 2)
    kernels = _kernels(rows, cells)[..., 0]

    taps = np.indices((2 * REACH + 1,) * 2, np.float32).reshape(2, -1)[::-1].T - REACH
    centres = kernels @ taps / (kernels.sum(1, keepdims=True) + 1e-6)
    # Light on the rim means that the blur reaches further, and the centre is not known.
    on_rim = kernels[:, np.abs(taps).max(1) == REACH].sum(1) / (kernels.sum(1) + 1e-6)
    trust = (1 / (1 + (on_rim / 0.1) ** 2)).reshape(cells)
    field = _soft(centres.reshape(*cells, 2) * trust[..., None], FIELD_WIDTH)
    field /= _soft(trust, FIELD_WIDTH)[..., None] + SHRINKAGE
    scale = np.divide(valid.shape, shape, dtype=np.float32)[::-1]
    return resize(field * scale, valid.shape)


def _soft(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _equations(
    blurred: Array, guide: Array, valid: Array, linear: bool, shape: tuple[int, int]
) -> Array:
    """For each pixel, weighted: the guide's neighbourhood, then the blurred value."""
    long, short = (
        _soft(resize(to_grey(to_linear(shot) if linear else shot), shape), 0.7)
        for shot in (blurred, guide)
    )
    clipped = (np.atleast_3d(blurred) > CLIPPED) @ np.ones(blurred[0, 0].size, np.float32)
    seen = cv2.blur(resize(valid, shape), (7, 7), borderType=cv2.BORDER_CONSTANT)
    weight = 1 / (1 + _soft(resize(clipped, shape), 1.2) / 0.03) / (1 + (1 - seen) / 0.02)
    if linear:
        weight *= (np.maximum(_soft(long, 2), 0) + 0.02) ** -0.58  # the tone curve's slope
    # Without the coarsest detail, errors of exposure do not count.
    long, short = long - _soft(long, 2), short - _soft(short, 2)
    around = sliding_window_view(np.pad(short, REACH, "reflect"), (2 * REACH + 1,) * 2)
    rows: Array = np.dstack([around.reshape(*shape, -1), long]) * weight[..., None]
    return rows


def _kernels(rows: Array, cells: tuple[int, int]) -> Array:
    """Non-negative least squares for every cell at once."""
    places = np.indices(cells, np.float32).reshape(2, -1).T
    nearness = np.exp(-np.square(places[:, None] - places).sum(2) / (2 * FIT_WIDTH**2))
    nearness[nearness < 1e-3] = 0  # denormal products are slow
    own = rows.mT @ rows
    moments = (nearness @ own.reshape(len(own), -1)).reshape(own.shape)
    normal, target = moments[:, :-1, :-1], moments[:, :-1, -1:]
    bound = np.abs(normal).sum(2).max(1)[:, None, None] + 1e-9
    return projected_descent(normal.__matmul__, 0 * target, -target, bound, SOLVER_ROUNDS)
