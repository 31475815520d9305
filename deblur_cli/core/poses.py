"""Non-uniform blur as a weighted sum of camera poses."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deblur_cli.core.arrays import Array

# Poses that reach this many pixels are refined no further: finer scales hold little but noise.
AMPLE_REACH = 44
# As a share of the longer side: 9 mm on full frame, the widest lens that keeps lines straight.
SHORTEST_FOCAL_LENGTH = 0.25


@dataclass(frozen=True, eq=False)
class PoseWeights:
    """The share of the exposure that the camera spent in each of N poses.

    A row of `poses` (N, 3) says how that pose moves the picture: right and down in pixels at its
    centre, and clockwise about the centre in radians. `weights` (N,) sum to 1. `shape` is the
    picture's (height, width). With a `focal_length` in pixels, the shifts come from yaw and pitch,
    and so grow towards the frame's edge.
    """

    poses: Array
    weights: Array
    shape: tuple[int, int]
    focal_length: float | None = None

    @classmethod
    def from_kernel(
        cls, kernel: Array, shape: tuple[int, ...], focal_length: float | None = None
    ) -> PoseWeights:
        """One pose without roll for each tap."""
        down, right = (np.argwhere(kernel) - np.array(kernel.shape) // 2).T
        poses = np.column_stack([right, down, np.zeros(len(down))])
        return cls(poses, kernel[kernel != 0], (shape[0], shape[1]), focal_length)

    def shifts(self, x: float, y: float) -> Array:
        """(N, 2): how far right and down each pose moves the scene that it shows at (x, y)."""
        x, y = x - (self.shape[1] - 1) / 2, y - (self.shape[0] - 1) / 2
        right, down, roll = self.poses.T
        # First order in yaw and pitch, which stay far below a degree.
        stretch = (right * x + down * y) / self.focal_length**2 if self.focal_length else 0.0
        cos, sin = np.cos(roll), np.sin(roll)
        return np.column_stack(
            [
                right + x * (stretch + 1 - cos) - y * sin,
                down + y * (stretch + 1 - cos) + x * sin,
            ]
        )

    @cached_property
    def reach(self) -> tuple[int, int]:
        """A bound on the rows and columns from any local kernel's origin to its farthest tap."""
        height, width = self.shape
        rim = [self.shifts(x * width / 2, y * height / 2) for x in range(3) for y in range(3)]
        right, down = np.abs(np.concatenate(rim)).max(axis=0)
        return int(down) + 2, int(right) + 2

    @property
    def variation(self) -> float:
        """How far a typical tap moves per pixel of travel across the frame."""
        turn = np.abs(self.poses[:, 2])
        if self.focal_length:
            turn = turn + np.hypot(*self.poses[:, :2].T) * max(self.shape) / self.focal_length**2
        return float(np.sqrt(self.weights @ turn**2))

    def local_kernel(self, x: float, y: float, reach: tuple[int, int] | None = None) -> Array:
        """The kernel that the poses imply at pixel (x, y), of shape 2 * reach + 1."""
        reach = reach or self.reach
        shape = (2 * reach[0] + 1, 2 * reach[1] + 1)
        taps, shares = bilinear_taps(self.shifts(x, y), reach, shape[1])
        kernel = np.bincount(taps.ravel(), (shares * self.weights).ravel(), shape[0] * shape[1])
        return kernel.reshape(shape).astype(np.float32)

    def centred(self) -> PoseWeights:
        """The same blur, seen from the exposure's mean pose."""
        return replace(self, poses=self.poses - self.weights @ self.poses)

    def reframed(self, shape: tuple[int, ...], corner: tuple[int, int]) -> PoseWeights:
        """The same motion, in a picture of `shape` that holds this one at (row, column)."""
        centre = (shape[1] - 1) / 2 - corner[1], (shape[0] - 1) / 2 - corner[0]
        poses = np.column_stack([self.shifts(*centre), self.poses[:, 2]])
        return replace(self, poses=poses, shape=(shape[0], shape[1]))

    def scaled(self, shape: tuple[int, ...]) -> PoseWeights:
        """The same camera motion, for the picture resized to `shape`."""
        down, across = shape[0] / self.shape[0], shape[1] / self.shape[1]
        focal_length = self.focal_length * across if self.focal_length else None
        poses = self.poses * (across, down, 1)
        return PoseWeights(poses, self.weights, (shape[0], shape[1]), focal_length)


def bilinear_taps(shifts: Array, reach: tuple[int, int], width: int) -> tuple[Array, Array]:
    """Flat indices (4, N) into rows of `width` with the origin at `reach`, and each tap's share."""
    limit = np.array(reach[::-1])
    position = np.clip(shifts + limit, 0, 2 * limit - 1e-3)
    corner = position.astype(np.intp)
    right, down = (position - corner).T
    taps = corner[:, 1] * width + corner[:, 0] + np.array([[0], [1], [width], [width + 1]])
    shares = [(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down]
    return taps, np.array(shares)
