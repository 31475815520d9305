"""Bringing unusual ranges of values to the 0 to 1 that the engines expect, and back."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.tone import to_encoded, to_linear
from deblur_cli.files.photo import Photo


@dataclass(frozen=True)
class Levels:
    black: float = 0.0
    span: float = 1.0
    is_linear: bool = False

    @classmethod
    def of(cls, photo: Photo) -> Self:
        """Stretches 12-bit counts in a 16-bit file, say, and shrinks floats that run to 255."""
        if photo.is_linear or photo.dtype == np.uint8:
            return cls(is_linear=photo.is_linear)
        # A lone hot or dead pixel must not set the range.
        block = np.ones((2, 2), np.uint8)
        high = float(cv2.erode(photo.pixels, block).max())
        low = float(cv2.dilate(photo.pixels, block).min())
        if high <= low or (high - low >= 0.25 and low >= -0.1 and high <= 1.1):
            return cls()
        black = low if low < 0 or low > high - low else 0.0
        # A power of two, so that a 12-bit sensor's clipped pixels land at white.
        return cls(black, 2.0 ** math.ceil(math.log2(high - black) - 1e-4))

    def to_working(self, pixels: Array) -> Array:
        if self.is_linear:  # the engines' priors know tone-mapped pictures
            return to_encoded(pixels)
        return pixels if self == Levels() else (pixels - self.black) / self.span

    def to_stored(self, pixels: Array) -> Array:
        if self.is_linear:
            return to_linear(pixels)
        return pixels if self == Levels() else pixels * self.span + self.black
