"""Kernels read from light streaks: a lone point of light draws the camera's path.

After Hu, Cho, Wang and Yang, "Deblurring Low-light Images with Light Streaks", CVPR 2014.
"""

import cv2
import numpy as np

from deblur_cli.blind.scene import Scene
from deblur_cli.core.arrays import Array, resize
from deblur_cli.core.grid import to_planes
from deblur_cli.core.kernels import normalised, recentred
from deblur_cli.core.srgb import to_linear
from deblur_cli.metrics import kernel_similarity
from deblur_cli.networks.constants import CLIPPED

# A streak is thinner than this many pixels, and longer.
THICKEST = 9
# In stored values, how far a streak's peak and its faintest part stand above their surroundings.
PEAK_CONTRAST, TRAIL_CONTRAST = 0.25, 0.09
MOST_STREAKS = 24
# Less alike than this, a streak confirms no other.
AKIN = 0.6


def streak_kernels(scene: Scene, level: int, count: int) -> list[Array]:
    """Up to `count` unlike streaks that other streaks repeat, thin and unclipped ones first."""
    planes = to_planes(resize(scene.analysis.picture, scene.shape_at(level)))
    streaks = _streaks(planes, scene.widest_kernel(level, by_map=False))
    likeness = np.eye(len(streaks))
    for i, j in zip(*np.triu_indices(len(streaks), 1), strict=True):
        likeness[i, j] = likeness[j, i] = kernel_similarity(streaks[i][0], streaks[j][0])
    support = np.maximum(likeness - AKIN, 0).sum(axis=1) - (1 - AKIN)
    worth = support * [quality for _, quality in streaks]
    kernels: list[Array] = []
    while len(kernels) < count and worth.max(initial=0) > 1e-3:
        best = worth.argmax()
        kernels.append(streaks[best][0])
        worth[likeness[best] > 0.75] = 0
    return kernels


def _streaks(planes: Array, widest: int) -> list[tuple[Array, float]]:
    """Each as a kernel with its quality: long, thin and unclipped is best."""
    disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (THICKEST + 2,) * 2)
    ground = np.array([cv2.morphologyEx(plane, cv2.MORPH_OPEN, disk) for plane in planes])
    contrast = (planes - ground).max(axis=0)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((contrast > TRAIL_CONTRAST).view("u1"))
    peaks = np.bincount(labels[contrast > PEAK_CONTRAST], minlength=len(boxes))
    left, top, width, height, area = boxes.T
    length = np.maximum(width, height)
    is_whole = (left > 0) & (top > 0) & (left + width < labels.shape[1])
    is_whole &= top + height < len(labels)
    worth = peaks / area * (is_whole & (length > THICKEST) & (length <= widest)) * length**0.5
    streaks = []
    for label in np.argsort(-worth)[: min(MOST_STREAKS, np.count_nonzero(worth))]:
        x, y, across, down = boxes[label, :4]
        window = np.s_[..., y - 1 : y + down + 1, x - 1 : x + across + 1]
        inside = cv2.dilate((labels[window] == label).view("u1"), np.ones((3, 3), np.uint8))
        light = (to_linear(planes[window]) - to_linear(ground[window])) * inside
        is_clipped = (planes[window] > CLIPPED - 0.05) * inside
        clipped = is_clipped.sum(axis=(1, 2)) / area[label]
        kernel = normalised(np.tensordot(1 / (clipped + 0.05) ** 2, light, 1))
        thinness = length[label] * float(np.vdot(kernel, kernel))
        streaks.append((recentred(kernel), thinness / (clipped.min() + 0.2) * length[label] ** 0.5))
    return streaks
