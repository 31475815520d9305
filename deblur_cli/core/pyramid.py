"""A picture at scales half an octave apart."""

import math

import cv2

from deblur_cli.core.arrays import Array

STEP = 2**0.5
# Every level is equally soft in its own pixels, as if by a Gaussian of this width.
SOFTNESS = 0.65


class Pyramid:
    """Level `n` is STEP**n times smaller than level 0. Levels are made when first asked for."""

    def __init__(self, image: Array) -> None:
        self._levels = {0: image}

    def level_of(self, side: float) -> int:
        """The level at which the picture has about the area of a square of this side."""
        return max(0, round(math.log2(math.prod(self[0].shape[:2]) / side**2)))

    def __getitem__(self, level: int) -> Array:
        if level not in self._levels:
            # Going by octaves resamples as few times as can be.
            steps = min(level, 2)
            factor = STEP**steps
            smooth = cv2.GaussianBlur(
                self[level - steps], (0, 0), SOFTNESS * (factor**2 - 1) ** 0.5
            )
            self._levels[level] = cv2.resize(smooth, None, fx=1 / factor, fy=1 / factor)
        return self._levels[level]
