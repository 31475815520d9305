"""Lone bright pixels, which no light through the lens can have made."""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, to_grey

RING = np.pad(np.zeros((1, 1), np.uint8), 1, constant_values=1)
# A hot pixel stands this far above its brightest neighbour: in all, in deviations of the noise,
# and in units of the range among its neighbours.
LEAST_HEIGHT, LEAST_DEVIATIONS, LEAST_RATIO = 0.05, 8, 0.5
# Points of light show the kernel's own spikes, so it is also this many times as steep as any of
# them that reaches this share of the kernel's peak.
STEEPER, KERNEL_SPIKE = 2.0, 0.15


def hot_pixels(picture: Array, kernel: Array, noise: float) -> Array:
    """(H, W), with the neighbours that demosaicing and JPEG spread them to. White is at 1."""
    height, around = _spikes(np.pad(kernel, 1))
    steepest = np.max(
        height / (around + 1e-9), where=height > KERNEL_SPIKE * kernel.max(), initial=0
    )
    height, around = _spikes(to_grey(picture))
    least = max(LEAST_RATIO, STEEPER * steepest) * (around + 1e-3)
    hot = height > np.maximum(least, max(LEAST_HEIGHT, LEAST_DEVIATIONS * noise))
    return cv2.dilate(hot.view(np.uint8), np.ones((3, 3), np.uint8)) > 0


def _spikes(plane: Array) -> tuple[Array, Array]:
    """How far each pixel stands above its neighbours, and the range among those."""
    highest, lowest = (
        f(plane, RING, borderType=cv2.BORDER_REFLECT_101) for f in (cv2.dilate, cv2.erode)
    )
    return plane - highest, highest - lowest
