"""From measured values, in whatever form they were stored, to a point spread function."""

from pathlib import Path

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.files.disk import FileError

THREE_DIMENSIONS = "three-dimensional point spread functions are not supported, so give one plane"
# A smaller kernel is cut too tightly to show its background.
SMALLEST_SIDE = 9
# From the frame's sides to its corners, the flattest wings of a lens fall to the first share. A
# background is flatter than the second.
WINGS_FALL, FLAT = 0.37, 0.75
# Channels have kernels of their own if each holds this share of the strongest's light, and this
# share of its weight lies elsewhere than the mean's.
WEAKEST_CHANNEL, LEAST_DIFFERENCE = 0.2, 0.05


def point_spread_function(values: Array, path: Path) -> Array:
    """Float32 (h, w), or (h, w, 3) if the channels differ, with each channel summing to 1."""
    if not values.size:
        raise FileError(f"{path}: the kernel is empty")
    kernel = np.atleast_2d(values.squeeze() if values.ndim > 2 else values)
    if kernel.ndim == 3 and kernel.shape[2] != 3:
        raise FileError(f"{path}: has the shape {values.shape}; {THREE_DIMENSIONS}")
    if kernel.ndim > 3 or kernel.dtype.kind not in "buif":
        raise FileError(f"{path}: a kernel is a 2-D array of real numbers, not {values.shape}")
    kernel = np.atleast_3d(kernel.astype(np.float64))
    if not np.isfinite(kernel).all():
        raise FileError(f"{path}: the kernel has non-finite values (NaN or infinity)")
    if not kernel.any():
        raise FileError(f"{path}: the kernel is all zero")
    grey = without_pedestal(kernel.mean(axis=2))
    if grey.sum() <= np.abs(grey).sum() / 2:
        raise FileError(f"{path}: the kernel is largely negative, so it is not a blur")
    grey = grey / grey.sum()
    colours = np.dstack([without_pedestal(plane) for plane in kernel.transpose(2, 0, 1)])
    sums = colours.sum(axis=(0, 1))
    if sums.min() > WEAKEST_CHANNEL * sums.max():
        moved = np.abs(colours / sums - grey[..., None]).sum(axis=(0, 1)).max() / 2
        if moved > LEAST_DIFFERENCE:
            return np.asarray(colours / sums, np.float32)
    return np.asarray(grey, np.float32)


def border(light: Array) -> Array:
    return np.concatenate([light[0], light[-1], light[:, 0], light[:, -1]])


def without_pedestal(light: Array) -> Array:
    """Less the even background that it was measured on, and that background's noise."""
    if min(light.shape) < SMALLEST_SIDE:
        return light
    radius = np.hypot(*np.meshgrid(*(np.linspace(-1, 1, n) for n in light.shape), indexing="ij"))
    near, far = light[(radius > 0.8) & (radius <= 1)], light[radius > 1.15]
    sides, corners = float(np.median(near)), float(np.median(far))
    if not FLAT * sides < corners < light.max() / 2 or corners <= 0:
        return light
    above = light - min(corners, (corners - WINGS_FALL * sides) / (1 - WINGS_FALL))
    # Averaged with its neighbours, a faint wing still stands above the noise.
    noise = 1.4826 * float(np.median(np.abs(far - corners))) / 3
    smooth = cv2.blur(above, (3, 3))
    parts = cv2.connectedComponents((smooth > 2 * noise).view(np.uint8))[1]
    bright = np.setdiff1d(parts[smooth > max(8 * noise, 0.02 * smooth.max())], [0])
    return np.where(np.isin(parts, bright), np.maximum(above, 0), 0) if bright.size else light
