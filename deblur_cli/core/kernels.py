"""Blur kernels: non-negative float32 arrays that sum to 1, with the origin at their middle tap."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.poses import PoseWeights

SAMPLES_PER_PIXEL = 16

# Scales at which a kernel is thicker than this, in pixels, hold little but noise.
AMPLE_THICKNESS = 12


def identity_kernel() -> Array:
    return np.ones((1, 1), np.float32)


def line_kernel(length: float, angle: float) -> Array:
    """Anticlockwise from the horizontal. A level line of odd length has that many equal taps."""
    reach = max(length - 1, 0) / 2
    along = np.linspace(-reach, reach, math.ceil(length))
    poses = np.outer(along, (math.cos(angle), -math.sin(angle), 0))
    return normalised(PoseWeights(poses, np.ones(along.size), (1, 1)).local_kernel(0, 0))


def disk_kernel(radius: float) -> Array:
    """Each tap is the share of its pixel that the disk covers, summed over thin strips."""
    taps = np.arange(-math.ceil(radius), math.ceil(radius) + 1)
    kernel = np.zeros((taps.size, taps.size))
    for strip in (np.arange(SAMPLES_PER_PIXEL) + 0.5) / SAMPLES_PER_PIXEL - 0.5:
        half = np.sqrt(np.maximum(max(radius, 0.5) ** 2 - (taps[:, None] + strip) ** 2, 0))
        kernel += np.maximum(np.minimum(taps + 0.5, half) - np.maximum(taps - 0.5, -half), 0)
    return normalised(kernel + kernel.T)


def lens_kernel(radius: float, softness: float, rim: float = 0.0) -> Array:
    """A disk, softened by a share of its radius. `rim` is the log of its brightness at the edge."""
    disk = disk_kernel(radius)
    outwards = np.square(np.indices(disk.shape) - len(disk) // 2).sum(axis=0) / radius**2
    disk = np.pad(normalised(disk * np.exp(rim * outwards)), int(3 * softness * radius))
    return normalised(cv2.GaussianBlur(disk, (0, 0), softness * radius))


def normalised(taps: Array) -> Array:
    """Scale to a sum of 1. Taps that hold nothing stand for no blur."""
    total = float(taps.sum())
    return (taps / total).astype(np.float32) if total > 0 else identity_kernel()


def stacked_kernels(kernels: Sequence[Array]) -> Array:
    """(N, h, w), of the least odd sides that hold every tap, with the origins in the middle."""
    places = [np.argwhere(kernel) - np.array(kernel.shape) // 2 for kernel in kernels]
    reach = np.abs(np.concatenate(places)).max(axis=0)
    stack = np.zeros((len(kernels), *(2 * reach + 1)), np.float32)
    for plane, kernel, taps in zip(stack, kernels, places, strict=True):
        plane[*(taps + reach).T] = kernel[kernel != 0]
    return stack


def centre_of_mass(kernel: Array) -> Array:
    """Row and column."""
    centre: Array = np.indices(kernel.shape).reshape(2, -1) @ kernel.ravel() / kernel.sum()
    return centre


def covariance(kernel: Array) -> Array:
    """The second moments xx, xy and yy about the centre of mass, in square pixels."""
    moments = cv2.moments(np.pad(kernel, 1))  # it takes two columns for a list of points
    return np.array([moments[name] / moments["m00"] for name in ("mu20", "mu11", "mu02")])


def spread(kernel: Array) -> float:
    """Standard deviation along the longest axis, in pixels."""
    return float(principal_deviations(*covariance(kernel))[0])


def principal_deviations(xx: Array, xy: Array, yy: Array) -> tuple[Array, Array]:
    """Along the longest axis of a covariance, and across it."""
    middle, gap = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return np.sqrt(np.maximum(middle + gap, 0)), np.sqrt(np.maximum(middle - gap, 0))


def thickness(kernel: Array) -> float:
    """The diameter of the widest disk that fits inside the kernel's brighter parts, in pixels."""
    bright = np.pad(kernel > kernel.max() / 5, 1).astype(np.uint8)
    return 2 * float(cv2.distanceTransform(bright, cv2.DIST_L2, 5).max()) - 1


def pruned(kernel: Array, faintest: float, smallest_island: float) -> Array:
    """Drop taps under `faintest` of the peak, then islands under `smallest_island` of the mass."""
    # Judging a tap with its neighbours keeps faint trails whole, and drops lone specks.
    local = cv2.GaussianBlur(kernel, (3, 3), 0.7, borderType=cv2.BORDER_CONSTANT)
    kept = local >= faintest * local.max()
    kernel = normalised(kernel * kept)
    islands: Array = cv2.connectedComponents((kernel > 0).astype(np.uint8))[1]
    mass = np.bincount(islands.ravel(), kernel.ravel())
    return normalised(kernel * (mass >= min(smallest_island, mass.max()))[islands])


def recentred(kernel: Array, margin: int = 0, widest: int | None = None) -> Array:
    """Centre on the tap nearest the centre of mass, with `margin` zeros around the last taps.

    Taps that do not fit within `widest` pixels a side are cut off.
    """
    centre = centre_of_mass(kernel).round().astype(int)
    reach = np.abs(np.argwhere(kernel) - centre).max(axis=0) + margin
    if widest is not None:
        reach = np.minimum(reach, widest // 2)
    border = int(reach.max())
    (top, left), (height, width) = centre + border - reach, 2 * reach + 1
    padded = cv2.copyMakeBorder(kernel, *(border,) * 4, cv2.BORDER_CONSTANT)  # np.pad is slow
    return normalised(padded[top : top + height, left : left + width])


def exactly_centred(kernel: Array, widest: int | None = None) -> Array:
    """With its centre of mass on the middle tap, so that the result sits at the mean pose."""
    kernel = recentred(kernel, 2)
    down, right = np.array(kernel.shape) // 2 - centre_of_mass(kernel)
    shift = np.array([[1, 0, right], [0, 1, down]])
    moved = cv2.warpAffine(kernel, shift, kernel.shape[::-1], flags=cv2.INTER_LANCZOS4)
    return recentred(np.where(moved > 1e-3 * moved.max(), moved, 0), 0, widest)


def rescaled(kernel: Array, factor: float = 1.0) -> Array:
    """The same blur in a picture `factor` times as large, centred exactly."""
    kernel = recentred(kernel, math.ceil(1 / factor))
    if factor < 1:
        kernel = cv2.GaussianBlur(kernel, (0, 0), 0.4 * math.sqrt(factor**-2 - 1))
    height, width = (2 * int((side + 2) * factor / 2) + 1 for side in kernel.shape)
    row, column = centre_of_mass(kernel)
    step = 1 / factor
    source = np.array([[step, 0, column - width // 2 * step], [0, step, row - height // 2 * step]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return normalised(np.maximum(cv2.warpAffine(kernel, source, (width, height), flags=flags), 0))


def reduced_kernel(kernel: Array, factor: float) -> Array:
    """The same blur and the same shift, in a picture reduced by a `factor` under 1."""
    poses = PoseWeights.from_kernel(kernel, (1, 1))
    return normalised(replace(poses, poses=poses.poses * factor).local_kernel(0, 0))
