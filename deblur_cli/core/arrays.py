"""Images are float32, (H, W) or (H, W, 3) in RGB order, nominally 0 to 1."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from deblur_cli.errors import DeblurError

# OpenCV's stubs do not keep dtypes, so a narrower alias would need a cast at every call.
Array = NDArray[Any]


def checked_image(image: Array, name: str = "picture") -> Array:
    """What an engine was given, as float32, unless it is no image."""
    image = np.asarray(image, np.float32)
    if image.ndim < 2 or image.shape[2:] not in ((), (3,)) or not image.size:
        raise DeblurError(f"the {name} must have the shape (H, W) or (H, W, 3), not {image.shape}")
    if not np.isfinite(cv2.sumElems(image)).all():
        raise DeblurError(f"the {name} has pixels that are not finite")
    return image


def packed(image: Array) -> Array:
    """For keeping many: in bytes if they hold it exactly, else in half floats."""
    steps = cv2.convertScaleAbs(image, alpha=255)
    return steps if cv2.norm(unpacked(steps), image, cv2.NORM_INF) < 1e-5 else image.astype("f2")


def unpacked(image: Array) -> Array:
    return image / np.float32(255) if image.dtype == np.uint8 else np.asarray(image, np.float32)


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


def resized_part(
    image: Array,
    shape: tuple[int, ...],
    window: tuple[slice, slice],
    method: int = cv2.INTER_LINEAR,
) -> Array:
    """The part `window` of `image` enlarged to `shape`, without the memory for the whole."""
    if image.shape[:2] == shape[:2]:
        return image[window]
    down, across = np.divide(image.shape[:2], shape[:2])
    top, left = (window[0].start + 0.5) * down - 0.5, (window[1].start + 0.5) * across - 0.5
    size = tuple(span.stop - span.start for span in window[::-1])
    source = np.array([[across, 0, left], [0, down, top]])
    flags = method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def fitted(shape: tuple[int, ...], side: float) -> tuple[int, int]:
    """`shape`, reduced if need be to a long side of `side`."""
    scale = min(1, side / max(shape[:2]))
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def shrunk(image: Array, side: float) -> Array:
    return resize(image, fitted(image.shape, side))
