"""Masks, as editors save them: white on black, or paint on a clear layer."""

from pathlib import Path

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.files.disk import FileError
from deblur_cli.files.photo.decode import read_photo

# JPEG leaves ripples of this height around a painted edge.
RIPPLE = 0.08
ASPECT_TOLERANCE = 0.02


def read_mask(path: Path, shape: tuple[int, ...], max_megapixels: float) -> Array:
    """From 0 to 1, for a picture of `shape`, of which the file may be a resized copy."""
    photo = read_photo(path, max_megapixels)
    mask = np.nan_to_num(np.atleast_3d(photo.pixels).max(axis=2))
    if photo.alpha is not None and photo.alpha.min() < 1:
        mask = mask * photo.alpha if (mask * photo.alpha).any() else photo.alpha
    height, width = mask.shape
    if abs(np.log(height * shape[1] / (width * shape[0]))) > ASPECT_TOLERANCE:
        raise FileError(
            f"{path}: the mask is {width}x{height}, but the picture is {shape[1]}x{shape[0]}"
        )
    if mask.max() <= 0:
        raise FileError(f"{path}: the mask is all black; paint the part to restore in white")
    mask = np.clip((mask / mask.max() - RIPPLE) / (1 - 2 * RIPPLE), 0, 1)
    return np.asarray(cv2.resize(mask, (shape[1], shape[0])).clip(0, 1))
