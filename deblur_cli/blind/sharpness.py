"""How wide the sharpest edges are in each part of a picture, with no kernel involved."""

import cv2
import numpy as np

from deblur_cli.blind.scene import Crop
from deblur_cli.core.arrays import Array
from deblur_cli.core.noise import estimate_noise

CELL = 48
# A cell counts if its range is this much of a strong edge, and this many deviations of the noise.
LEAST_RANGE = 0.12
LEAST_RANGE_TO_NOISE = 15
CLIPPED_DISTANCE = 5


def edge_widths(crop: Crop) -> Array:
    """For each cell with clear edges in every direction, their width in the worst direction.

    The width is the steepest rise over 6 pixels, divided by the steepest over 2: 1 for a perfect
    step, and 3 for a long ramp.
    """
    rows, columns = (max(1, side // CELL) for side in crop.grey.shape)
    height, width = len(crop.grey) // rows, crop.grey.shape[1] // columns
    trusted = crop.trust(CLIPPED_DISTANCE) > 0.99
    noise = estimate_noise(crop.grey)
    padded = np.pad(crop.grey, 4, "edge")

    def steepest(down: int, across: int) -> Array:
        ahead, behind = (
            padded[4 + sign * down :, 4 + sign * across :][: rows * height, : columns * width]
            for sign in (1, -1)
        )
        rise = cv2.absdiff(ahead, behind) * trusted[: rows * height, : columns * width]
        cells: Array = rise.reshape(rows, height, -1).max(1).reshape(rows, columns, -1).max(2)
        return cells

    directions = ((0, 1), (1, 0), (1, 1), (1, -1))
    near = np.array([steepest(down, across) for down, across in directions])
    far = np.array([steepest(3 * down, 3 * across) for down, across in directions])
    clear = far.min(0) > max(LEAST_RANGE, LEAST_RANGE_TO_NOISE * noise)
    widths: Array = (far / np.maximum(near - noise, 1e-6)).max(0)[clear]
    return widths
