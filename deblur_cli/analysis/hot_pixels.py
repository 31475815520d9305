"""Lone bright pixels, which no light through the lens can have made."""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, to_grey

RING = np.pad(np.zeros((1, 1), np.uint8), 1, constant_values=1)
# A hot pixel stands this far above its brightest neighbour: in all, in deviations of the noise,
# and in units of the range among its neighbours.
LEAST_HEIGHT, LEAST_DEVIATIONS, LEAST_RATIO = 0.05, 8, 1.0
# A kernel whose peak has a neighbour of this share of it makes no such spike from a point of light.
BLUNT = 0.7


def hot_pixels(picture: Array, kernel: Array, noise: float) -> Array:
    """(H, W), with the neighbours that demosaicing and JPEG spread them to. White is at 1."""
    grey, padded = to_grey(picture), np.pad(kernel, 1)
    if cv2.dilate(padded, RING).flat[padded.argmax()] < BLUNT * padded.max():
        return np.zeros(grey.shape, bool)
    highest, lowest = cv2.dilate(grey, RING), cv2.erode(grey, RING)
    least = np.maximum(
        LEAST_RATIO * (highest - lowest), max(LEAST_HEIGHT, LEAST_DEVIATIONS * noise)
    )
    return cv2.dilate((grey - highest > least).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
