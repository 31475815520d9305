"""Blur as the mean of the views that an exposure passes through."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.poses import PoseWeights

MAX_VIEWS = 80
# Gu et al., Table I: the first covers the frame, the others a rectangle each.
PAPER_TYPES = {
    "type1": ("linear",),
    "type2": ("circular",),
    "type3": ("circular", "linear", "gaussian"),
    "type4": ("linear", "linear", "circular"),
    "type5": ("circular", "zoom", "linear", "linear"),
    "type6": ("circular", "linear", "linear"),
}


def similarity(
    centre: Sequence[float], shift: Sequence[float] = (0, 0), turn: float = 0, scale: float = 1
) -> Array:
    """The 2x3 matrix that turns clockwise by `turn` radians, scales, then shifts right and down."""
    matrix: Array = cv2.getRotationMatrix2D((centre[0], centre[1]), -math.degrees(turn), scale)
    matrix[:, 2] += shift
    return matrix


def warp(image: Array, matrix: Array, method: int = cv2.INTER_LINEAR) -> Array:
    size = (image.shape[1], image.shape[0])
    return cv2.warpAffine(image, matrix, size, flags=method, borderMode=cv2.BORDER_REFLECT)


def _mean_view(image: Array, matrices: Sequence[Array]) -> Array:
    total = np.zeros_like(image)
    for matrix in matrices:
        total += warp(image, matrix)
    total /= len(matrices)
    return total


def convolve(image: Array, kernel: Array) -> Array:
    """For a kernel of odd sides. The scene is mirrored beyond the frame."""
    return cv2.filter2D(image, -1, cv2.flip(kernel, -1), borderType=cv2.BORDER_REFLECT)


def pose_blur(image: Array, shake: PoseWeights) -> Array:
    """Blur by poses of equal weight, given in order of time."""
    centre = ((image.shape[1] - 1) / 2, (image.shape[0] - 1) / 2)
    runs = np.array_split(shake.poses, min(MAX_VIEWS, len(shake.poses)))
    poses = [run.mean(axis=0).tolist() for run in runs]
    return _mean_view(image, [similarity(centre, pose[:2], pose[2]) for pose in poses])


def simple_blur(image: Array, kind: str, extent: float, rng: np.random.Generator) -> Array:
    """Linear, circular, zoom or Gaussian blur about `extent` pixels long.

    Circular and zoom blur grow from a point near the centre, and reach that length at half the
    distance to the corners.
    """
    if kind == "gaussian":
        return cv2.GaussianBlur(image, (0, 0), extent / 5, borderType=cv2.BORDER_REFLECT)
    height, width = image.shape[:2]
    centre = tuple(rng.normal(0.5, 0.05, 2) * (width, height))
    rate = min(1.0, 4 * extent / math.hypot(height, width))
    heading = rng.uniform(0, math.pi)
    dx, dy = extent * math.cos(heading), extent * math.sin(heading)
    views: dict[str, Callable[[float], Array]] = {
        "linear": lambda t: similarity(centre, shift=(t * dx, t * dy)),
        "circular": lambda t: similarity(centre, turn=t * rate),
        "zoom": lambda t: similarity(centre, scale=math.exp(t * rate)),
    }
    count = min(MAX_VIEWS, math.ceil(2 * extent) + 1)
    return _mean_view(image, [views[kind]((i + 0.5) / count - 0.5) for i in range(count)])


def regional_blur(
    image: Array, kinds: Sequence[str], extent: float, rng: np.random.Generator
) -> Array:
    """The first kind over the frame, and each further one in a rectangle in its own quarter."""
    result = simple_blur(image, kinds[0], extent, rng)
    half = np.array(image.shape[:2]) / 2
    for kind, quarter in zip(kinds[1:], rng.permutation(4), strict=False):
        corner = half * divmod(quarter, 2)
        top, left = (corner + half * rng.uniform(0, 0.15, 2)).astype(int)
        bottom, right = (corner + half * rng.uniform(0.85, 1, 2)).astype(int)
        box = np.s_[top:bottom, left:right]
        result[box] = simple_blur(image, kind, extent * rng.uniform(0.7, 1.2), rng)[box]
    return result


def change_view(image: Array, amount: float, rng: np.random.Generator) -> Array:
    """Shift by `amount` of the longer side; turn and zoom so that the edges move about as far."""
    if amount == 0:
        return image
    height, width = image.shape[:2]
    heading = rng.uniform(0, 2 * math.pi)
    distance = amount * max(height, width)
    shift = (distance * math.cos(heading), distance * math.sin(heading))
    # Zooming in keeps most of the mirrored surround out of view.
    matrix = similarity((width / 2, height / 2), shift, rng.uniform(-1, 1) * amount, 1 + 2 * amount)
    return warp(image, matrix, cv2.INTER_LANCZOS4)
