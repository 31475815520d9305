"""Depth of field and missed focus, where no one kernel serves: a network restores them directly."""

import cv2
import numpy as np

from deblur_cli.analysis.depth_trials import SOFTNESS, depth_planes
from deblur_cli.analysis.picture import Analysis
from deblur_cli.blind.local.lattice import lattice
from deblur_cli.core.arrays import Array, resize, to_grey
from deblur_cli.core.field import KernelField
from deblur_cli.core.kernels import lens_kernel
from deblur_cli.core.progress import Progress
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.networks.constants import WIDEST_RADIUS
from deblur_cli.networks.runtime import run_padded

STRIDE = 16
# The picture is reduced until this share of it has at most this deviation across its blur.
SHARE, WIDEST_SPREAD = 0.6, 4.0
SMALLEST_SIDE = 200
CELLS = 24
# No lens passes the finest checkerboard, but the network's stride leaves one.
NOTCH = np.array([-1, 4, 10, 4, -1], np.float32) / 16


def refocused(analysis: Analysis, progress: Progress) -> tuple[Array, KernelField]:
    """What to add to `analysis.picture`, and the disks that the network saw in it."""
    picture, blur_map = analysis.picture, analysis.blur_map
    places = blur_map.merged
    deviation = np.expm1(max(places.quantiles(places.short, (SHARE,))[0], 0.1)) * blur_map.unit
    factor = min(1, max(WIDEST_SPREAD / deviation, SMALLEST_SIDE / min(picture.shape[:2])))
    small = resize(picture, tuple(round(side * factor) for side in picture.shape[:2]))

    def read(window: Window) -> Array:
        # A lens blurs alike in every direction, while the network's errors turn with the picture.
        return np.asarray(np.mean([_read(small[window], turns) for turns in range(3)], axis=0))

    found = map_tiles(read, small.shape, 768, 48, progress, "restoring")
    change = cv2.sepFilter2D(found[..., :3], -1, NOTCH, NOTCH)
    cells = lattice(small.shape[:2], max(1, max(small.shape[:2]) // CELLS))
    radii = np.expm1(resize(found[..., 3], cells.kernels.shape)).clip(0.1, WIDEST_RADIUS)
    disks = cells.with_kernels([lens_kernel(radius, SOFTNESS) for radius in radii.flat])
    change = resize(change if picture.ndim == 3 else to_grey(change), picture.shape)
    return change, disks.scaled(picture.shape)


def _read(picture: Array, turns: int) -> Array:
    planes = depth_planes(np.ascontiguousarray(np.rot90(picture, turns)))
    change, size = run_padded("depth", STRIDE, planes=planes)
    return np.rot90(np.dstack([*change, *size]), -turns)
