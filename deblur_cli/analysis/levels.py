"""Bringing any range of values to the 0 to 1 that priors and thresholds assume, and back."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from deblur_cli.core.arrays import Array

BAND_ROWS = 256


@dataclass(frozen=True)
class Levels:
    """The default changes nothing."""

    black: float = 0.0
    span: float = 1.0

    @classmethod
    def of(cls, image: Array) -> Self:
        """Stretches 12-bit counts in a 16-bit file, say, and shrinks floats that run to 255.

        An ordinary photograph is left alone: the tone curve needs its black and its white.
        """
        # Most show it in one band of rows, at a fraction of the cost.
        high, low = _extremes(image[len(image) // 2 :][:BAND_ROWS])
        if high - low >= 0.25 and image.min() >= -0.1 and image.max() <= 1.1:
            return cls()
        high, low = _extremes(image)
        if high <= low:  # flat, or all detail is one pixel wide
            high, low = float(image.max()), float(image.min())
        if low >= -0.1 and high <= 1.1 and (high - low >= 0.25 or high == low):
            return cls()
        black = low if low < 0 or low > high - low else 0.0
        # A power of two, so that a 12-bit sensor's clipped pixels land at white.
        return cls(black, 2.0 ** math.ceil(math.log2(high - black or 1) - 1e-4))

    def normalise(self, image: Array) -> Array:
        return image if self == Levels() else (image - self.black) / self.span

    def restore(self, image: Array) -> Array:
        return image if self == Levels() else image * self.span + self.black


def _extremes(image: Array) -> tuple[float, float]:
    """The highest and the lowest value. A lone hot or dead pixel must not set them."""
    block = np.ones((2, 2), np.uint8)
    return float(cv2.erode(image, block).max()), float(cv2.dilate(image, block).min())
