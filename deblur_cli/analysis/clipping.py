"""Pixels at white: lights that the sensor clipped, or the white background of a page."""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, resize
from deblur_cli.core.grid import gradient
from deblur_cli.core.pyramid import Pyramid
from deblur_cli.networks.constants import CLIPPED

# Sides of the picture at which no blur reaches, and at which print still shows.
THUMBNAIL_SIDE = 96
PRINT_SIDE = 352
# White is a background if less than this share of the edges, or of the area, lies away from it.
LEAST_TRUSTED = 0.2
# The edges of a night scene lie at its lights too, but those cover less of the frame than this.
LEAST_WHITE = 0.1
# Night streets have under a fifth of their summed values in clipped pixels.
BLOWN_SHARE = 0.35


def trust_away_from(clipped: Array, distance: float) -> Array:
    """1, fading to 0 within `distance` of clipped pixels, whose outlines look falsely sharp."""
    if not clipped.any():
        return np.ones(clipped.shape, np.float32)
    away = cv2.distanceTransform((~clipped).astype(np.uint8), cv2.DIST_L2, 3)
    trust: Array = np.clip(away / distance - 1, 0, 1)
    return trust


def thumbnail_edges(grey: Pyramid, white: Pyramid) -> tuple[Array, Array]:
    """Gradient lengths in a thumbnail, and the trust in each. `white` is a mask of 0 and 255."""
    level = grey.level_of(2 * THUMBNAIL_SIDE)
    scale = min(1, THUMBNAIL_SIDE / grey[level].size ** 0.5)
    shape = tuple(int(np.ceil(side * scale)) for side in grey[level].shape)
    edges = cv2.magnitude(*gradient(np.pad(resize(grey[level], shape), (0, 1), "edge")))
    return edges[:-1, :-1], trust_away_from(resize(white[level], shape) > 64, 1.5)


def is_blown_out(grey: Array) -> bool:
    """A clipped object on a dark ground, such as the moon, and little else."""
    clipped = grey > CLIPPED
    return bool(0 < clipped.mean() < 0.5 and clipped.sum() > BLOWN_SHARE * grey.sum())


def is_white_background(grey: Pyramid, white: Pyramid) -> bool:
    """White that runs between all the edges is a page or a screen, not clipped lights."""
    fine = white[grey.level_of(PRINT_SIDE)] > 64
    if fine.mean() < LEAST_WHITE:
        return False
    edges, trust = thumbnail_edges(grey, white)
    untouched = trust_away_from(fine, 5).mean()
    return bool(np.vdot(edges, trust) <= LEAST_TRUSTED * edges.sum() or untouched < LEAST_TRUSTED)
