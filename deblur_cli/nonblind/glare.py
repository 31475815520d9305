"""Around a light, small errors of the kernel, of the tone curve and of JPEG's colour are magnified
by its power. They come out as ripples, dark rims and coloured blotches on the dim scene."""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.nonblind.tile import Tile

# A streak is thin, this many times as bright as its ground, and brighter by this much light.
STREAK_RATIO, STREAK_HEIGHT = 3.0, 0.03
# The error that a streak leaves in the result, in units of its residual, and at most.
MAGNIFICATION, LARGEST_ERROR = 5.0, 0.2
# No residual is taken for less than this share of its streak.
LEAST_RESIDUAL = 0.01
# No light is negative, so where this share of the result is, the error is really there.
NEGATIVE_SHARE = 0.11
BLACK = 5e-4


def without_glare(tile: Tile, latent: Array) -> Array:
    """Where linear `latent` (C, H, W) departs from the ground by less than its error, undo that."""
    side = max(tile.kernel.shape)
    ground = np.array([_without_streaks(plane, side // 4 | 7) for plane in tile.light])
    streaks = np.maximum(tile.light - STREAK_RATIO * ground - STREAK_HEIGHT, 0).max(axis=0)
    if not streaks.any():
        return latent
    residual = (tile.light - tile.operator.forward(np.maximum(latent, 0))) * tile.inside
    np.maximum(residual, 0, out=residual, where=tile.clipped)
    near = np.clip(20 * _spread(streaks, 7), 0, 1)
    source = np.abs(residual).mean(axis=0) * near + LEAST_RESIDUAL * streaks
    error = MAGNIFICATION * (_spread(source, side | 15) + _spread(source, side // 3 | 5) / 2)
    is_negative = ((latent < 0) & (ground > BLACK)).max(axis=0)
    error *= np.minimum(_spread(np.float32(1) * is_negative, side // 2 | 7) / NEGATIVE_SHARE, 1)

    # Crowded streaks merge into a plateau, which is no ground: the result is dark under it.
    under = _spread(latent.clip(0, ground).mean(axis=0), 7) / _spread(ground.mean(axis=0), 7)
    widest = np.array([_without_streaks(plane, side | 7) for plane in tile.light])
    ground = np.clip(ground * 2 * under, widest, ground)
    change = latent - ground
    size = np.abs(change.mean(axis=0))
    size = np.maximum(size, cv2.GaussianBlur(size, (0, 0), 1.5)) + 1e-6
    return np.asarray(ground + change / (1 + (error.clip(0, LARGEST_ERROR) / size) ** 4))


def _without_streaks(light: Array, thickest: int) -> Array:
    light = np.maximum(cv2.GaussianBlur(light, (0, 0), 1), BLACK / 100)
    opened = cv2.morphologyEx(light, cv2.MORPH_OPEN, np.ones((thickest, thickest), np.uint8))
    return np.asarray(np.minimum(light, 1.15 * _spread(opened, 5) + BLACK))


def _spread(plane: Array, side: int) -> Array:
    for _ in range(3):
        plane = cv2.blur(plane, (side, side))
    return plane
