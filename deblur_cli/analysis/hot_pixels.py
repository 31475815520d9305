"""Lone bright pixels, which no light through the lens can have made."""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, to_grey

RING = np.pad(np.zeros((1, 1), np.uint8), 1, constant_values=1)
# A hot pixel stands this far above its brightest neighbour: in all, in deviations of the noise,
# and in units of the range among its neighbours.
LEAST_HEIGHT, LEAST_DEVIATIONS, LEAST_RATIO = 0.05, 8, 1.0
# A kernel with a spike of this share of its peak makes such pixels from points of light.
KERNEL_SPIKE = 0.15


def hot_pixels(picture: Array, kernel: Array, noise: float) -> Array:
    """(H, W), with the neighbours that demosaicing and JPEG spread them to. White is at 1."""
    if _spikes(np.pad(kernel, 1), KERNEL_SPIKE * kernel.max(), LEAST_RATIO / 2).any():
        return np.zeros(picture.shape[:2], bool)
    hot = _spikes(to_grey(picture), max(LEAST_HEIGHT, LEAST_DEVIATIONS * noise), LEAST_RATIO)
    return cv2.dilate(hot.view(np.uint8), np.ones((3, 3), np.uint8)) > 0


def _spikes(plane: Array, height: float, ratio: float) -> Array:
    highest, lowest = cv2.dilate(plane, RING), cv2.erode(plane, RING)
    return np.asarray(plane - highest > np.maximum(ratio * (highest - lowest), height))
