"""Depth of field: for each cell, a mix of the lens blurs that the critic and the map allow."""

from dataclasses import replace

import cv2
import numpy as np

from deblur_cli.blind.local.lattice import lattice
from deblur_cli.blind.scene import Scene
from deblur_cli.core.arrays import Array, resize
from deblur_cli.core.field import KernelField
from deblur_cli.core.filling import softened
from deblur_cli.core.kernels import disk_kernel, identity_kernel, normalised, stacked_kernels
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.pyramid import STEP

SIDE, SPACING = 1000, 32
DEVIATIONS = (0.8, 1.3, 2.0, 3.0, 4.5)
# Ratings are pooled over this deviation in the critic's cells, and this much gain is a factor of e.
POOLING, TEMPERATURE = 3, 0.4
# A blur that is wider than the map's is the less likely, on this scale of the map's sizes.
MAP_TOLERANCE = 0.25


def depth_field(scene: Scene) -> KernelField:
    """Too wide a disk rings, so where the evidence is divided the mix stays mild."""
    level, blur_map = scene.level_of(SIDE), scene.analysis.blur_map
    shape, kernels = scene.shape_at(level), [_lens(deviation) for deviation in DEVIATIONS]

    def gain(kernel: Array) -> Array:
        cells = scene.ratings(level, np.s_[0:, 0:], kernel)
        return softened(cells.gain * cells.weight, POOLING) / softened(cells.weight, POOLING)

    gains = [*thread_map(gain, kernels)]
    across = blur_map.on_grid(gains[0].shape).short.clip(0)
    allowed = np.log1p(1.6 * np.expm1(softened(across, 1)) * blur_map.unit / STEP**level)
    excess = (np.log1p([0, *DEVIATIONS])[:, None, None] - allowed).clip(0)
    log_odds = np.array([0 * gains[0], *gains]) / TEMPERATURE - (excess / MAP_TOLERANCE) ** 2 / 2
    shares = np.exp(log_odds - log_odds.max(axis=0))
    cells = lattice(shape, SPACING)
    shares = np.array([resize(s, cells.kernels.shape).clip(0) for s in shares / shares.sum(axis=0)])
    basis = stacked_kernels([identity_kernel(), *kernels])
    mixed = np.tensordot(shares / shares.sum(axis=0), basis, (0, 0)).astype(np.float32)
    return replace(cells, kernels=mixed).scaled(scene.shape)


def _lens(deviation: float) -> Array:
    disk = np.pad(disk_kernel(1.7 * deviation), int(deviation) + 1)
    return normalised(cv2.GaussianBlur(disk, (0, 0), 0.1 + 0.4 * deviation))
