"""How close a result is to its reference: pictures, flow fields and kernels.

Pictures are (H, W) or (H, W, 3), both of one shape, with white at 1. Sums are taken in float64.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import cv2
import numpy as np

from deblur_cli.analysis.crops import CropPicker
from deblur_cli.core.arrays import Array, to_grey
from deblur_cli.core.pyramid import Pyramid

BAND_HEIGHT = 128
SSIM_WINDOW = 11
SSIM_SIGMA = 1.5
SSIM_C1, SSIM_C2 = 0.01**2, 0.03**2
# Middlebury's mark for a pixel whose flow is unknown.
UNKNOWN_FLOW = 1e9
ALIGN_CROP = 1024
ALIGN_STEPS = np.arange(-3, 4) / 4


def _bands(first: Array, second: Array, overlap: int = 0) -> Iterator[tuple[Array, Array]]:
    for top in range(0, len(first) - overlap, BAND_HEIGHT):
        rows = slice(top, top + BAND_HEIGHT + overlap)
        yield first[rows].astype(np.float64), second[rows].astype(np.float64)


def mse(image: Array, reference: Array) -> float:
    """The mean squared difference over all pixels and channels."""
    return sum(float(np.sum((a - b) ** 2)) for a, b in _bands(image, reference)) / image.size


def psnr(image: Array, reference: Array) -> float:
    """In dB, over all channels together; infinite for equal pictures."""
    return decibels(mse(image, reference))


def decibels(squared_error: float) -> float:
    """The PSNR of a mean squared error, for a peak of 1."""
    return -10 * math.log10(squared_error) if squared_error else math.inf


def ssim(image: Array, reference: Array) -> float:
    """Structural similarity, -1 to 1 (Wang, Bovik, Sheikh and Simoncelli 2004).

    The mean over channels and all Gaussian windows inside the frame, which must hold one.
    """
    reach = SSIM_WINDOW // 2

    def local_mean(values: Array) -> Array:
        smooth = cv2.GaussianBlur(values, (SSIM_WINDOW, SSIM_WINDOW), SSIM_SIGMA)
        return smooth[reach:-reach, reach:-reach]

    total, count = 0.0, 0
    for a, b in _bands(image, reference, 2 * reach):
        mean_a, mean_b = local_mean(a), local_mean(b)
        cross, squares = 2 * mean_a * mean_b, mean_a**2 + mean_b**2
        covariance = 2 * local_mean(a * b) - cross
        variances = local_mean(a * a + b * b) - squares
        index = (cross + SSIM_C1) * (covariance + SSIM_C2)
        index /= (squares + SSIM_C1) * (variances + SSIM_C2)
        total, count = total + float(index.sum()), count + index.size
    return total / count


def data_range(image: Array, dtype: np.dtype[Any], scale: float = 1) -> float:
    """The stored value for white, in a picture that was saved as `image * scale` in `dtype`.

    Sensors fill 10, 12 or 14 bits of a 16-bit file, and floats run to 1 or hold such counts.
    """
    if dtype.itemsize == 1:
        return float(np.iinfo(dtype).max)
    size = np.abs(image)
    peak = scale * float(cv2.erode(size, np.ones((2, 2))).max() or size.max())  # no hot pixel's
    most = math.inf if dtype.kind == "f" else np.iinfo(dtype).max
    if dtype.kind == "f":
        if not peak or 0.25 <= peak <= 2:
            return 1.0
        peak /= 1.1  # floats overshoot, where integers clip
    bits = math.ceil(math.log2(peak or most))
    return float(min(most, 2.0**bits if bits < 7 else 2 ** (bits + bits % 2) - 1))


def _shifted(image: Array, corner: tuple[float, float], shape: tuple[int, ...]) -> Array:
    """The bilinear crop of `shape` whose top left corner is at (x, y)."""
    left, top = (math.floor(position) for position in corner)
    across, down = (np.array([1 - f, f], np.float32) for f in (corner[0] - left, corner[1] - top))
    window = image[top : top + shape[0] + 1, left : left + shape[1] + 1]
    return cv2.sepFilter2D(window, -1, across, down, anchor=(0, 0))[: shape[0], : shape[1]]


def align(image: Array, reference: Array, margin: int) -> tuple[Array, Array, tuple[float, float]]:
    """Undo the quarter-pixel shift, up to `margin`, that leaves the least error (Levin 2009).

    Returns both pictures less that margin, and how far right and down `image` lay. On large
    pictures the shift is found on one crop.
    """
    inner = reference[margin:-margin, margin:-margin]
    (window,) = CropPicker(Pyramid(to_grey(inner))).windows(inner.shape, ALIGN_CROP)
    top, left = (span.start for span in window)
    sample = inner[top:, left:][:ALIGN_CROP, :ALIGN_CROP]
    around = image[top:, left:][: ALIGN_CROP + 2 * margin, : ALIGN_CROP + 2 * margin]
    level = sample.mean()  # matchTemplate's rounding grows with the values
    x, y = cv2.minMaxLoc(cv2.matchTemplate(around - level, sample - level, cv2.TM_SQDIFF))[2]
    nearby = [(x + dx, y + dy) for dx, dy in product(ALIGN_STEPS, repeat=2)]
    corners = [(margin, margin), *(c for c in nearby if min(c) >= 0 and max(c) <= 2 * margin)]
    best = min(corners, key=lambda c: cv2.norm(_shifted(around, c, sample.shape), sample))
    shift = (float(best[0] - margin), float(best[1] - margin))
    return _shifted(image, best, inner.shape), inner, shift


def known_flow(flow: Array) -> Array:
    """The (H, W) mask of the vectors in an (H, W, 2) field that are neither NaN nor unknown."""
    return np.asarray((np.abs(flow) < UNKNOWN_FLOW).all(axis=-1))


def flow_errors(flow: Array, reference: Array) -> tuple[float, float]:
    """Mean endpoint error in pixels and angular error in degrees (Barron et al. 1994).

    The fields are (H, W, 2). Pixels whose reference is unknown are left out; one must be known.
    """
    endpoint, angular, count = 0.0, 0.0, 0
    for a, b in _bands(flow, reference):
        known = known_flow(b)
        a, b = (np.pad(vectors[known], ((0, 0), (0, 1)), constant_values=1) for vectors in (a, b))
        endpoint += np.linalg.norm(a - b, axis=1).sum()
        angular += np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), (a * b).sum(axis=1)).sum()
        count += len(a)
    return float(endpoint / count), math.degrees(angular / count)


def kernel_similarity(kernel: Array, reference: Array) -> float:
    """The peak normalised cross-correlation of two 2-D kernels, up to 1 (Hu and Yang 2012)."""
    padded = np.pad(kernel.astype(np.float32), [(n, n) for n in reference.shape])
    peak = cv2.matchTemplate(padded, reference.astype(np.float32), cv2.TM_CCORR).max()
    return min(1.0, float(peak / (np.linalg.norm(kernel) * np.linalg.norm(reference))))
