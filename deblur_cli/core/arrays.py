"""Images are float32, (H, W) or (H, W, 3) in RGB order, nominally 0 to 1."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs do not keep dtypes, so a narrower alias would need a cast at every call.
Array = NDArray[Any]


def to_grey(image: Array) -> Array:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def to_colour(image: Array) -> Array:
    return image if image.ndim == 3 else np.dstack([image] * 3)


def masked(image: Array, weight: Array) -> Array:
    """Every channel times the (H, W) `weight`."""
    product: Array = image * (weight if image.ndim == 2 else weight[..., None])
    return product


def resize(image: Array, shape: tuple[int, ...]) -> Array:
    """Resample to `shape[:2]`: by area when shrinking, so that nothing aliases."""
    if image.shape[:2] == shape[:2]:
        return image
    method = cv2.INTER_AREA if shape[0] < image.shape[0] else cv2.INTER_CUBIC
    return cv2.resize(image, (shape[1], shape[0]), interpolation=method)
