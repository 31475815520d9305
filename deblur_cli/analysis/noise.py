"""How noisy a picture is."""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, resize

BLOCK = 16
# Second differences along both axes: blind to ramps and straight edges, of unit gain on noise.
HIGH_PASS = np.array([1, -2, 1], np.float32) / np.float32(np.sqrt(6))
# Enough blocks for a steady quantile.
MOST_PIXELS = 1_000_000
# Shares that are exactly flat: of a block that is left out, and of a picture that has no noise,
# only a few points or lines on a plain ground.
FLAT_BLOCK = 0.7
FLAT_PICTURE = 0.9


def white_noise(image: Array) -> float:
    """Standard deviation of white noise in one channel of an (H, W) or (H, W, C) picture.

    Taken from the quieter blocks, leaving out those that are exactly flat, such as clipped ones.
    Noise that demosaicing or JPEG has smoothed reads low.
    """
    height, width = image.shape[:2]
    block = min(BLOCK, height, width)
    stride = block * max(1, height * width // MOST_PIXELS)
    bands = [
        cv2.sepFilter2D(image[top : top + block], cv2.CV_32F, HIGH_PASS, HIGH_PASS)
        for top in range(0, height - block + 1, stride)
    ]
    detail = np.array(bands)[:, :, : width // block * block]
    blocks = detail.reshape(len(bands), block, width // block, block, -1)
    spread = np.sqrt(np.mean(blocks * blocks, axis=(1, 3)))
    is_flat = np.mean(np.abs(blocks) <= 1e-4 * spread.max(), axis=(1, 3)) > FLAT_BLOCK
    if is_flat.mean() > FLAT_PICTURE:
        return 0.0
    # The lower quartile of the blocks lies 6% under the true level.
    return float(np.quantile(spread[~is_flat], 0.25) / 0.94)


def coarse_noise(image: Array, reduction: int) -> float:
    """As `white_noise`, at a reduced size: cameras and JPEG remove only the finest noise."""
    shape = tuple(max(1, side // reduction) for side in image.shape[:2])
    return reduction * white_noise(resize(image, shape))
