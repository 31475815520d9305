"""Light on a dark ground, in photons, and what a scientific camera makes of it."""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.fourier import Shape
from deblur_cli.core.kernels import normalised
from deblur_cli.simulate.blur import convolve
from deblur_cli.simulate.graphics import Rng


def stars(rng: Rng, shape: Shape, brightest: float) -> Array:
    """Points, each within a pixel, whose fluxes span three decades."""
    scene = np.zeros(shape, np.float32)
    count = shape[0] * shape[1] // 1000
    np.add.at(
        scene,
        tuple(rng.integers(shape, size=(count, 2)).T),
        brightest / 1000 ** rng.random(count) ** 0.5,
    )
    return scene


def filaments(rng: Rng, shape: Shape, brightest: float) -> Array:
    """Thin, gently bending lines, as of a cytoskeleton."""
    scene = np.zeros(shape, np.float32)
    for _ in range(sum(shape) // 20):
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.08, 60))
        path = rng.random(2) * shape[::-1] + 4 * np.cumsum([np.cos(heading), np.sin(heading)], 1).T
        line = np.zeros(shape, np.uint8)
        cv2.polylines(line, [np.rint(16 * path).astype(np.int32)], False, [255], 1, cv2.LINE_AA, 4)
        scene += line * np.float32(rng.uniform(0.2, 1) * brightest / 255)
    return cv2.GaussianBlur(scene, (0, 0), 0.5)


def moffat(width: float, beta: float = 2.5) -> Array:
    """A point spread function with wings, of this full `width` at half its height."""
    reach = round(4 * width)
    squared = np.square(np.indices((2 * reach + 1,) * 2) - reach).sum(axis=0)
    return normalised((1 + 4 * (2 ** (1 / beta) - 1) * squared / width**2) ** -beta)


def detect(rng: Rng, scene: Array, kernel: Array, read_noise: float = 3) -> Array:
    photons = rng.poisson(np.maximum(convolve(scene, kernel), 0))
    return np.asarray(photons + rng.normal(0, read_noise, scene.shape), np.float32)
