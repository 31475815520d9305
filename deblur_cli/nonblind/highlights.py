"""A first guess at how bright clipped highlights really were."""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import VaryingBlur, blur_reach
from deblur_cli.core.grid import from_planes, to_planes
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.nonblind.tile import Tile

ROUNDS = 30
# Added to the light, so that ratios in the shadows are not all noise.
PEDESTAL = 0.02
BRIGHTEST = 100.0
# Fewer clipped pixels than this are the picture's peak, not a plateau.
FEWEST_CLIPPED = 16
BLOCK = 256


def recover_highlights(tile: Tile) -> Array | None:
    """`tile.light`, roughly deblurred around clipped pixels, or None where there are none."""
    grid = tile.operator.grid
    windows = _clipped_windows(grid.crop(tile.clipped.max(axis=0)), max(blur_reach(tile.blur)))
    if not windows:
        return None
    if isinstance(tile.blur, VaryingBlur):
        return _block_by_block(tile)
    parts = sum(
        (rows.stop - rows.start + len(tile.kernel))
        * (columns.stop - columns.start + tile.kernel.shape[1])
        for rows, columns in windows
    )
    if parts > grid.shape[0] * grid.shape[1] * 0.7:
        return _richardson_lucy(tile)
    rough = tile.light.copy()
    for window in windows:
        part = tile.part(window)
        grid.crop(rough)[:, *window] = part.operator.grid.crop(_richardson_lucy(part))
    return rough


def _block_by_block(tile: Tile) -> Array:
    """One kernel for each block suits a first guess, and is several times as quick as a lattice."""
    grid, rough = tile.operator.grid, tile.light.copy()

    def recovered(window: Window) -> Array:
        part = tile.part(window, with_one_kernel=True)
        light = recover_highlights(part)
        return from_planes(part.operator.grid.crop(part.light if light is None else light))

    reach = max(blur_reach(tile.blur))
    blocks = map_tiles(recovered, grid.crop(tile.inside).shape, max(BLOCK, 6 * reach), reach + 8)
    grid.crop(rough)[:] = to_planes(blocks)
    return rough


def _clipped_windows(clipped: Array, reach: int) -> list[Window]:
    """A window on each group of clipped pixels, with all that their light can have touched."""
    if np.count_nonzero(clipped) < FEWEST_CLIPPED:
        return []
    near = cv2.dilate(clipped.astype(np.uint8), np.ones((4 * reach + 9,) * 2, np.uint8))
    count, groups, boxes, _ = cv2.connectedComponentsWithStats(near)
    sizes = np.bincount(groups[clipped].astype(np.intp), minlength=count)
    return [
        (slice(top, top + height), slice(left, left + width))
        for left, top, width, height, _ in boxes[sizes >= FEWEST_CLIPPED].tolist()
    ]


def _richardson_lucy(tile: Tile) -> Array:
    """With momentum, and with clipped pixels as lower bounds.

    Its multiplicative steps reach many times white in a few rounds, where additive ones take
    hundreds and ring meanwhile.
    """
    pedestal = PEDESTAL - min(0.0, float(tile.light.min()))
    seen = tile.light + pedestal
    least_ratio = np.where(tile.clipped | (tile.inside == 0), np.float32(1), np.float32(0))
    most_ratio = np.where(tile.inside == 0, np.float32(1), np.float32(BRIGHTEST))
    sharp = previous = seen
    for round_ in range(ROUNDS):
        ahead = sharp * (sharp / previous) ** (round_ / (round_ + 1.5))
        ratio = seen / np.maximum(tile.operator.forward(ahead), PEDESTAL / 2)
        np.minimum(np.maximum(ratio, least_ratio, out=ratio), most_ratio, out=ratio)
        ratio -= 1  # the adjoint of a non-uniform blur does not keep a constant
        ahead *= 1 + tile.operator.adjoint(ratio)
        previous, sharp = sharp, np.clip(ahead, PEDESTAL / 4, BRIGHTEST, out=ahead)
    return sharp - pedestal
