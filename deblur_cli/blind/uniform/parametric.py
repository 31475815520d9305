"""Defocus and straight motion, read from the zeros that they leave in the spectrum.

These blurs hide the edges that the search by edges starts from, above all in text. In the
cepstrum, the zeros make a dip at a line's length, or a ring at a disk's diameter.
"""

import math

import cv2
import numpy as np

from deblur_cli.blind.candidate import Candidate, Kind, mapped_kernel
from deblur_cli.blind.cepstrum import cepstrum_of
from deblur_cli.blind.scene import Crop, Scene
from deblur_cli.core.arrays import Array
from deblur_cli.core.kernels import (
    centre_of_mass,
    disk_kernel,
    line_kernel,
    normalised,
    pruned,
    recentred,
    spread,
)
from deblur_cli.core.pyramid import STEP

# Shorter lags describe the scene rather than the blur.
SHORTEST_LAG = 4
# The ring's deepest point lies this far inside the disk's diameter.
RING_INSET = 0.5
SHORTEST_LINE = 7
# Other blurs, and scenes, seldom leave dips as deep as these.
RING_DEPTH = -0.018
LINE_DEPTH = -0.03
# The map's blur starts with this deviation in pixels, on a picture between these sides.
MAPPED_SPREAD = 2.5
MAPPED_SIDES = (120, 400)


def parametric_blurs(crops: list[Crop], widest: int) -> dict[Kind, Array]:
    """The likeliest disk and line no wider than `widest`, each only if it left its mark."""
    reach = min(widest, min(crops[0].grey.shape) // 2)
    if reach <= SHORTEST_LAG + 3:
        return {}
    cepstrum = np.mean([cepstrum_of(crop, reach) for crop in crops], axis=0)
    lag = np.hypot(*(np.indices(cepstrum.shape) - reach))
    cepstrum[(lag < SHORTEST_LAG) | (lag > reach - 2)] = 0

    diameters = np.arange(SHORTEST_LAG + 0.5, reach - 2, 0.1)
    angles = np.linspace(0, np.pi, 64, endpoint=False)
    x, y = (reach + np.outer(diameters, f(angles)).astype(np.float32) for f in (np.cos, np.sin))
    rings = cv2.remap(cepstrum, x, y, cv2.INTER_LANCZOS4).mean(axis=1) * np.sqrt(diameters)
    kernels: dict[Kind, Array] = {}
    if rings.min() < RING_DEPTH:
        kernels["disk"] = disk_kernel((diameters[rings.argmin()] + RING_INSET) / 2)

    depth, _, end, _ = cv2.minMaxLoc(cepstrum * (lag >= SHORTEST_LINE))
    if depth < LINE_DEPTH:
        across, down = np.subtract(end, reach)
        kernels["line"] = line_kernel(math.hypot(across, down), math.atan2(-down, across))
    return {kind: recentred(kernel, 0, widest) for kind, kernel in kernels.items()}


def mapped_blur(scene: Scene) -> Candidate:
    """The disk or the line that the blur map shows, at a level where it is a few pixels wide."""
    blur_map = scene.analysis.blur_map
    places, deviation = blur_map.merged, max(blur_map.spread(0.5), 0.5)
    coarsest, finest = (scene.level_of(side) for side in MAPPED_SIDES)
    level = min(max(round(math.log(deviation / MAPPED_SPREAD, STEP)), finest), coarsest)
    means = map(places.mean, (places.cos, places.sin, places.motion))
    kernel = mapped_kernel(deviation / STEP**level, *means)
    return Candidate(recentred(kernel, 0, scene.widest_kernel(level)), level)


def lens_blur_like(kernel: Array) -> Array:
    """The kernel averaged over all directions. A phone's denoising erases a defocus's zeros, and
    the search then finds its size, but fills it with a tangle."""
    kernel = recentred(kernel)
    reach = min(kernel.shape) // 2 + 2
    rings = np.hypot(*(np.indices(kernel.shape) - centre_of_mass(kernel)[:, None, None]))
    radii = np.arange(0, reach + 1, 0.5)
    width = max(0.4, 0.2 * spread(kernel))
    mass = np.exp(-0.5 * ((radii[:, None] - rings.ravel()) / width) ** 2) @ kernel.ravel()
    distance = np.hypot(*(np.indices((2 * reach + 1,) * 2) - reach))
    area = np.exp(-0.5 * ((radii[:, None] - distance.ravel()) / width) ** 2).sum(axis=1)
    return recentred(pruned(normalised(np.interp(distance, radii, mass / area, right=0)), 0.02, 0))
