"""Frames and letterbox bars: flat strips that were added after the exposure."""

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.tiling import Window

# As shares of the picture's range: how far JPEG lets most of a border's pixels stray, and the
# least step at its inner edge.
FLATNESS, LEAST_STEP = 0.025, 0.04
# The step is this complete after one pixel, which no blur allows.
ABRUPTNESS = 0.75
THINNEST, SAMPLES, SMALLEST_INSIDE = 2, 200, 32


def inside_borders(image: Array) -> Window:
    """The part of an (H, W) or (H, W, 3) picture that is the photograph."""
    image = np.atleast_3d(image)
    height, width = image.shape[:2]
    span = float(np.ptp(image[:: height // SAMPLES + 1, :: width // SAMPLES + 1])) or 1.0
    sides = image, image[::-1], image.swapaxes(0, 1), image.swapaxes(0, 1)[::-1]
    top, bottom, left, right = (_border_width(side, span) for side in sides)
    if min(height - top - bottom, width - left - right) < SMALLEST_INSIDE:
        return slice(0, height), slice(0, width)
    return slice(top, height - bottom), slice(left, width - right)


def _border_width(image: Array, span: float) -> int:
    """Of the strip along the first rows."""
    rows = image[: len(image) * 2 // 5, :: image.shape[1] // SAMPLES + 1]
    if len(rows) < THINNEST + 6:
        return 0
    colour = np.median(rows[0], axis=0)
    if np.quantile(np.abs(rows[0] - colour).mean(axis=1) / span, 0.8) >= FLATNESS:
        return 0
    distance = np.abs(rows - colour).mean(axis=2) / span
    width = int(np.argmin(np.quantile(distance, 0.8, axis=1) < FLATNESS))
    if not THINNEST <= width < len(rows) - 5 or np.median(distance[:width]) > FLATNESS / 8:
        return 0
    first, second, later = np.median(distance[[width, width + 1, width + 5]], axis=1)
    if second < max(LEAST_STEP, ABRUPTNESS * later):
        return 0
    return width + int(first < ABRUPTNESS * second)  # resizing leaves a mixed row
