"""Masks, and smooth stand-ins for the pixels that they leave out."""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, masked, resize


def filled(image: Array, known: Array) -> Array:
    """`image` where `known` (H, W) is 1, continued smoothly to where it is 0 (push-pull)."""
    weight = np.asarray(known, np.float32)
    if weight.min() == 1:
        return image
    return _push_pull(masked(np.nan_to_num(image, posinf=0, neginf=0), weight), weight)


def _push_pull(weighted: Array, weight: Array) -> Array:
    if weight.size == 1 or weight.min() > 0.5:
        return masked(weighted, 1 / np.maximum(weight, 1e-12))
    coarse, coarse_weight = cv2.pyrDown(weighted), cv2.pyrDown(weight)
    boost = np.minimum(4, 1 / np.maximum(coarse_weight, 1e-12))
    around = _push_pull(masked(coarse, boost), coarse_weight * boost)
    whole: Array = weighted + masked(cv2.pyrUp(around, dstsize=weight.shape[::-1]), 1 - weight)
    return whole


def softened(image: Array, sigma: float) -> Array:
    """A Gaussian blur whose cost does not grow with `sigma`."""
    step = max(1, int(sigma / 2))
    small = resize(image, tuple(-(-side // step) for side in image.shape[:2]))
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / step), image.shape[1::-1])


def grown(mask: Array, distance: float, fade: float) -> Array:
    """1 within `distance` of where `mask` is over a half, falling to 0 over `fade` pixels more."""
    away = cv2.distanceTransform((mask <= 0.5).view(np.uint8), cv2.DIST_L2, 5)
    ramp = np.clip((distance + fade - away) / fade, 0, 1)
    eased: Array = ramp * ramp * (3 - 2 * ramp)
    return eased


def connected_parts(mask: Array) -> tuple[int, Array]:
    """Their count and each pixel's label, with the ground as part 0."""
    return cv2.connectedComponents(mask.view(np.uint8))
