"""Defocus and straight motion, read from the zeros that they leave in the spectrum.

These blurs hide the edges that the search by edges starts from, above all in text.
"""

import math

import cv2
import numpy as np

from deblur_cli.blind.evidence import Evidence
from deblur_cli.core.arrays import Array
from deblur_cli.core.kernels import disk_kernel, line_kernel, recentred

# Shorter lags of the cepstrum describe the scene rather than the blur.
SHORTEST_LAG = 4
PEAKS = 3


def simple_blurs(evidence: Evidence, widest: int) -> list[Array]:
    """The likeliest disk and the likeliest line, no wider than `widest`."""
    if widest <= SHORTEST_LAG + 2:
        return []
    cepstrum = evidence.cepstrum(widest)
    y, x = np.indices(cepstrum.shape) - widest
    lag = np.hypot(x, y)
    cepstrum[(lag < SHORTEST_LAG) | (lag > widest - 2)] = 0

    def cost(kernel: Array) -> float:
        return evidence.spectral_cost(kernel)[0]

    rings = lag.round().astype(int).ravel()
    profile = np.bincount(rings, cepstrum.ravel()) / np.sqrt(np.bincount(rings))
    diameter = min(_dips(profile[None])[:, 1] + 0.5, key=lambda d: cost(disk_kernel(d / 2)))
    disks = [disk_kernel((diameter + change) / 2) for change in np.linspace(-0.9, 0.9, 7)]
    ends = _dips(cepstrum[: widest + 1]) - widest
    lines = [line_kernel(math.hypot(*end), math.atan2(-end[0], end[1])) for end in ends]
    return [recentred(min(kernels, key=cost), 0, widest) for kernels in (disks, lines)]


def _dips(plane: Array) -> Array:
    """Rows and columns of the deepest local minima."""
    minima = plane == cv2.erode(plane, np.ones((3, 3), np.uint8))
    return np.argwhere(minima)[np.argsort(plane[minima], kind="stable")[:PEAKS]]
