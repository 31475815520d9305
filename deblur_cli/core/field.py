"""A field of local kernels: blur that changes across the frame as no camera motion explains."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.kernels import reduced_kernel, rescaled, stacked_kernels

SUPPORT_SIDE = 128


class Support(NamedTuple):
    """A `plane` of 0 and 1, whose pixels are `step` of the picture's wide and start at `corner`."""

    plane: Array
    step: float
    corner: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True, eq=False)
class KernelField:
    """`kernels` (rows, columns, h, w), of odd sides, belong to the middles of square cells.

    The cells are `spacing` pixels wide and start at `corner` (row, column) of a picture of `shape`.
    Between their middles the kernels are interpolated. `support` confines them to a subject.
    """

    kernels: Array
    spacing: float
    shape: tuple[int, int]
    corner: tuple[float, float] = (0.0, 0.0)
    support: Support | None = None

    @classmethod
    def of(cls, kernel: Array, shape: tuple[int, ...]) -> Self:
        """One cell."""
        return cls(stacked_kernels([kernel])[None], max(shape[:2]), (shape[0], shape[1]))

    @property
    def reach(self) -> tuple[int, int]:
        return self.kernels.shape[2] // 2, self.kernels.shape[3] // 2

    @property
    def middles(self) -> tuple[Array, Array]:
        """The cells' rows and columns in the picture."""
        rows, columns = (
            start + (np.arange(count) + 0.5) * self.spacing - 0.5
            for start, count in zip(self.corner, self.kernels.shape, strict=False)
        )
        return rows, columns

    def local_kernel(self, x: float, y: float) -> Array:
        kernels = self.kernels
        for position, middles in zip((y, x), self.middles, strict=True):
            at = float(np.interp(position, middles, np.arange(len(middles))))
            low, high = kernels[int(at)], kernels[min(int(at) + 1, len(kernels) - 1)]
            kernels = low + (at % 1) * (high - low)
        return kernels

    def with_kernels(self, kernels: list[Array]) -> Self:
        """Others, of any sizes, row by row."""
        stack = stacked_kernels(kernels)
        return replace(self, kernels=stack.reshape(*self.kernels.shape[:2], *stack.shape[1:]))

    @property
    def each(self) -> list[Array]:
        return list(self.kernels.reshape(-1, *self.kernels.shape[2:]))

    def confined(self, outline: Array) -> Self:
        """To the subject that `outline` (H, W) shows."""
        step = max(1, math.ceil(max(self.shape) / SUPPORT_SIDE))
        coarse = cv2.blur(outline, (step, step), anchor=(0, 0))[::step, ::step]
        return replace(self, support=Support(np.round(coarse), step))

    def support_plane(self) -> Array | None:
        """At the picture's size."""
        if self.support is None:
            return None
        plane, step, corner = self.support
        top, left = (start + (step - 1) / 2 for start in corner)
        to_picture = np.array([[step, 0, left], [0, step, top]])
        return cv2.warpAffine(plane, to_picture, self.shape[::-1], borderMode=cv2.BORDER_REPLICATE)

    def reframed(self, shape: tuple[int, ...], corner: tuple[int, int]) -> Self:
        """The same blur, in a picture of `shape` that holds this one at (row, column)."""
        return self._moved(shape, 1, corner)

    def scaled(self, shape: tuple[int, ...]) -> Self:
        """The same blur, for the picture resized to `shape`."""
        if tuple(shape[:2]) == self.shape:
            return self
        factor = max(shape[:2]) / max(self.shape)
        field = self.with_kernels([rescaled(kernel, factor) for kernel in self.each])
        return field._moved(shape, factor, (0, 0))

    def reduced(self, shape: tuple[int, ...], factor: float) -> Self:
        """As `scaled`, but any shift is kept."""
        field = self.with_kernels([reduced_kernel(kernel, factor) for kernel in self.each])
        return field._moved(shape, factor, (0, 0))

    def _moved(self, shape: tuple[int, ...], factor: float, shift: tuple[int, int]) -> Self:
        def moved(corner: tuple[float, float]) -> tuple[float, float]:
            return corner[0] * factor + shift[0], corner[1] * factor + shift[1]

        if support := self.support:
            support = Support(support.plane, support.step * factor, moved(support.corner))
        size = (shape[0], shape[1])
        return type(self)(self.kernels, self.spacing * factor, size, moved(self.corner), support)
