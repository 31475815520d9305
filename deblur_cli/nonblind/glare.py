"""Beside a light, the scene lay under its streak, and the data say little about it.

Small errors of the kernel, of the tone curve and of JPEG's colour are magnified there by the
light's power, and come out as dark rims and coloured blotches.
"""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.nonblind.tile import Tile

# A place is hidden once streaks cover this share of the pixels that its own light reached.
HIDDEN_SHARE = 0.15
# A hidden place is no darker than this share of the light beside the streaks.
DARKEST = 0.6
BLACK = 0.002
# Less than this far beyond white, a highlight hides nothing.
FAINTEST_LIGHT = 0.3


def without_glare(tile: Tile, latent: Array) -> Array:
    """Give hidden places in linear `latent` (C, H, W) the colour, and a floor, from around them."""
    excess = np.maximum(latent.max(axis=0) - 1, 0)
    if excess.max() < FAINTEST_LIGHT:
        return latent
    operator, seen = tile.operator, tile.light.max(axis=0)
    glare = np.maximum(operator.forward(excess), 0)
    scene = np.maximum(operator.forward(latent.max(axis=0).clip(0, 1)), 0)
    covered = np.square(glare / (glare + scene + BLACK))
    hidden = np.clip(operator.adjoint(covered) / HIDDEN_SHARE, 0, 1)

    clear = (1 - cv2.dilate(covered, np.ones((3, 3)))) ** 8 / (seen + 10 * BLACK) + 1e-6
    side = max(tile.kernel.shape) // 3 | 5

    def around(plane: Array) -> Array:
        return cv2.blur(cv2.blur(plane, (side, side)), (side, side))

    ground = np.array([around(plane * clear) for plane in tile.light]) / around(clear)
    ground = np.maximum(ground, 0) + BLACK
    brightness = np.maximum(latent + BLACK, 0).mean(axis=0) / ground.mean(axis=0)
    # What stands far above the ground is a light, and keeps its own colour.
    hidden *= np.clip(2 - 4 * latent.max(axis=0), 0, 1)
    plain = ground * np.maximum(brightness, DARKEST) - BLACK
    return np.asarray(latent + hidden * (plain - latent))
