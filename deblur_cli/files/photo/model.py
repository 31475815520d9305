"""A photograph in memory: pixels for the engines, and what must survive the round trip."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.filling import filled

# Under this share of the greatest opacity, a pixel's colour is whatever the editor left there.
CLEAR = 0.03


class Resolution(NamedTuple):
    """Pixels per unit. The units are TIFF's: 1 for none named, 2 for inches, 3 for centimetres."""

    across: float
    down: float
    unit: int


@dataclass(frozen=True)
class Metadata:
    """What is carried from input to output. Empty where the file has none."""

    icc: bytes = b""
    exif: bytes = b""
    xmp: bytes = b""
    iptc: bytes = b""  # bare IIM records
    photoshop: bytes = b""  # image resources other than IPTC, such as clipping paths
    texts: tuple[tuple[str, str], ...] = ()  # under PNG's keywords; JPEG has only "Comment"
    resolution: Resolution | None = None
    colour_code: tuple[int, int] | None = None  # primaries and transfer, as in ITU-T H.273
    png_colour: tuple[tuple[bytes, bytes], ...] = ()  # chunks, by type
    stack_tags: tuple[tuple[int, int, bytes], ...] = ()  # ImageJ's, by code and type; TIFF only
    attachments: tuple[str, ...] = ()  # the names of parts that no result carries


@dataclass(frozen=True)
class Header:
    """What is known before any pixel is decoded."""

    pixel_count: int  # of all pages
    exif: bytes
    pages: int = 1


@dataclass(frozen=True)
class Stored:
    """Samples (H, W, C) of the file's own type: grey or RGB, then any alpha, then any others."""

    samples: Array
    metadata: Metadata
    colours: int
    has_alpha: bool
    orientation: int = 1  # as in EXIF
    is_premultiplied: bool = False

    @classmethod
    def of(cls, samples: Array, metadata: Metadata, orientation: int = 1) -> Self:
        """For formats whose second or fourth channel can only be alpha."""
        samples = np.atleast_3d(samples)
        bands = samples.shape[2]
        return cls(samples, metadata, 3 if bands > 2 else 1, bands % 2 == 0, orientation)


class UnsupportedError(Exception):
    """A sound file that cannot be taken as one photograph. The reader adds its name."""


def check_one_frame(count: int) -> None:
    if count > 1:
        raise UnsupportedError(f"has {count} pages or frames; save each as a file of its own")


@dataclass(frozen=True)
class Photo:
    """Upright float32 pixels, (H, W) or (H, W, 3). An integer type's largest value is 1."""

    pixels: Array
    dtype: np.dtype[Any] = field(default_factory=lambda: np.dtype(np.uint8))  # as stored
    alpha: Array | None = None
    metadata: Metadata = Metadata()
    format_name: str = ""
    is_linear: bool = False  # proportional to light: by its profile, or RAW, float or measured data
    extra_channels: Array | None = None  # (H, W, N): a TIFF's, neither colour nor alpha

    @property
    def known(self) -> Array | None:
        """(H, W): False under clear pixels and where a value is not finite; None if neither."""
        known = np.bool_(True) if self.alpha is None else self.alpha > CLEAR * self.alpha.max()
        if not np.isfinite([self.pixels.min(), self.pixels.max()]).all():
            known = known & np.isfinite(np.atleast_3d(self.pixels)).all(axis=2)
        return None if known.all() else np.asarray(known)

    @property
    def visible(self) -> Array:
        """`pixels`, with a smooth continuation in place of those that are not known."""
        return self.pixels if (known := self.known) is None else filled(self.pixels, known)

    def with_pixels(self, pixels: Array) -> Self:
        return replace(self, pixels=pixels)

    def cropped(self, window: tuple[slice, slice]) -> Self:
        alpha, extra = (
            None if plane is None else plane[window].copy()
            for plane in (self.alpha, self.extra_channels)
        )
        return replace(self, pixels=self.pixels[window].copy(), alpha=alpha, extra_channels=extra)


def white_of(dtype: np.dtype[Any]) -> int:
    """The stored value that stands for 1."""
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)
