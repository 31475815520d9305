"""A photograph in memory: pixels for the engines, and what must survive the round trip."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from deblur_cli.core.arrays import Array


@dataclass(frozen=True)
class Metadata:
    """Blocks that are carried from input to output. Empty where the file has none."""

    icc: bytes = b""
    exif: bytes = b""
    xmp: bytes = b""
    iptc: bytes = b""
    pixels_per_mm: tuple[float, float] = (72 / 25.4, 72 / 25.4)
    png_colour: bytes = b""


@dataclass(frozen=True)
class Photo:
    """Upright float32 pixels, (H, W) or (H, W, 3). An integer type's largest value is 1."""

    pixels: Array
    dtype: np.dtype[Any] = field(default_factory=lambda: np.dtype(np.uint8))  # as stored
    alpha: Array | None = None
    metadata: Metadata = Metadata()
    format_name: str = ""
    is_linear: bool = False  # known to be proportional to light: developed RAW

    def with_pixels(self, pixels: Array) -> Self:
        return replace(self, pixels=pixels)

    def cropped(self, window: tuple[slice, slice]) -> Self:
        alpha = None if self.alpha is None else self.alpha[window].copy()
        return replace(self, pixels=self.pixels[window].copy(), alpha=alpha)


def white_of(dtype: np.dtype[Any]) -> int:
    """The stored value that stands for 1."""
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)
