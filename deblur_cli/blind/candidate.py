"""A blur that may be the picture's."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import Blur, VaryingBlur
from deblur_cli.core.field import KernelField
from deblur_cli.core.kernels import (
    covariance,
    disk_kernel,
    line_kernel,
    pruned,
    recentred,
    rescaled,
    spread,
)
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.pyramid import STEP

# A lens is a kernel averaged over all directions.
Kind = Literal["disk", "line", "lens", "kernel", "poses", "field"]
LEAST_ROLL = 0.3


@dataclass(frozen=True, eq=False)
class Candidate:
    """`blur` is in the pixels of one level of the pyramid."""

    blur: Blur
    level: int
    kind: Kind = "kernel"

    @property
    def kernel(self) -> Array:
        """The one in the middle of the frame."""
        if isinstance(self.blur, VaryingBlur):
            return self.blur.local_kernel(self.blur.shape[1] / 2, self.blur.shape[0] / 2)
        return self.blur

    @property
    def side(self) -> int:
        return int(max(self.kernel.shape))

    @property
    def spread(self) -> float:
        """The kernel's widest deviation, in pixels of the whole picture."""
        return float(spread(self.kernel) * STEP**self.level)

    @property
    def log_roll(self) -> float:
        """Of the deviation, in the blur's own pixels, by which roll moves the frame's corners."""
        if not isinstance(self.blur, PoseWeights):
            return math.log(LEAST_ROLL)
        roll = math.sqrt(self.blur.weights @ self.blur.poses[:, 2] ** 2)
        return math.log(roll * math.hypot(*self.blur.shape) / 2 + LEAST_ROLL)

    def covariances(self, rows: Array, columns: Array) -> Array:
        """(3, rows, columns): the blur's xx, xy and yy at those places of the whole picture."""
        scale, blur = STEP**self.level, self.blur
        field = np.zeros((len(rows), len(columns), 3)) + covariance(self.kernel)
        if isinstance(blur, PoseWeights):
            y, x = rows / scale - blur.shape[0] / 2, columns / scale - blur.shape[1] / 2
            x, y = np.meshgrid(x, y)
            right, down, roll = np.cov(blur.poses.T, aweights=blur.weights, bias=True)[2]
            xx, yy = y * (y * roll - 2 * right), x * (x * roll + 2 * down)
            field += np.dstack([xx, x * right - y * down - x * y * roll, yy])
        elif isinstance(blur, KernelField):
            down, across = (
                np.abs(places[:, None] / scale - middles).argmin(axis=1)
                for places, middles in zip((rows, columns), blur.middles, strict=True)
            )
            field = np.array([[*map(covariance, row)] for row in blur.kernels])[down][:, across]
        return np.asarray(scale**2 * field.transpose(2, 0, 1))

    def whole(self, shape: tuple[int, ...]) -> Blur:
        """For the whole picture, whose `shape` a level's gives only to within rounding."""
        return self.blur.scaled(shape) if isinstance(self.blur, VaryingBlur) else self.at(0).blur

    def at(self, level: int) -> Candidate:
        if level == self.level:
            return self
        factor = STEP ** (self.level - level)
        if isinstance(self.blur, VaryingBlur):
            shape = tuple(round(side * factor) for side in self.blur.shape)
            return Candidate(self.blur.scaled(shape), level, self.kind)
        return Candidate(recentred(pruned(rescaled(self.blur, factor), 0.01, 0)), level, self.kind)


def mapped_kernel(deviation: float, cos: float, sin: float, motion: float) -> Array:
    """The line or the disk of this `deviation` in pixels, for values of the blur map's planes."""
    if motion > 0:
        return line_kernel(12**0.5 * deviation, -math.atan2(sin, cos) / 2)
    return disk_kernel(2 * deviation)
