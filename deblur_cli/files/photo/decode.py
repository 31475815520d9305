"""Reading photographs: finding the format, and from stored samples to upright float pixels."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import numpy as np

from deblur_cli.analysis.emission import is_emission
from deblur_cli.files.disk import FileError, open_input
from deblur_cli.files.photo.codecs import vips
from deblur_cli.files.photo.formats import RAW_SUFFIXES
from deblur_cli.files.photo.metadata import colour, stack
from deblur_cli.files.photo.model import (
    Header,
    Photo,
    Stored,
    UnsupportedError,
    check_one_frame,
    white_of,
)
from deblur_cli.settings import MAX_MEGAPIXELS

SIGNATURES = {
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "webp": rb"RIFF....WEBP",
    "avif": rb"....ftyp(?:....)*?avi[fs]",
    "heic": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
}
EXTRAS = ("heic", "raw")


def read_header(path: Path) -> Header:
    with _opened(path) as (stream, format_name):
        header: Header = codec(format_name).read_header(stream)
    return header


def read_photo(path: Path | str, max_megapixels: float = MAX_MEGAPIXELS) -> Photo:
    """Read a file, or standard input for `-`. Raises `FileError` with the cause.

    `.pixels` is upright float32, (H, W) or (H, W, 3) in RGB order, with the file's tone curve.
    Integers are divided by their type's maximum; floats are as stored.
    """
    return read_pages(path, max_megapixels, only_one=True)[0]


def read_pages(
    path: Path | str, max_megapixels: float = MAX_MEGAPIXELS, only_one: bool = False
) -> list[Photo]:
    """As `read_photo`, for a TIFF of any number of pages. The limit is on all of them together."""
    with _opened(Path(path)) as (stream, format_name):
        reader = codec(format_name)
        header = reader.read_header(stream)
        check_one_frame(header.pages if only_one else 1)
        if (megapixels := header.pixel_count / 1e6) > max_megapixels:
            raise UnsupportedError(
                f"{megapixels:.4g} MP is over the limit of {max_megapixels:g} MP; "
                "raise it with --max-megapixels"
            )
        pages = reader.decode_pages(stream) if format_name == "tiff" else [reader.decode(stream)]
        photos = [_photo(vips.upright(stored), format_name) for stored in pages]
    # The planes of one stack come from one instrument, though some show too little to tell.
    is_linear = any(_is_linear(photo) for photo in photos)
    return [
        replace(photo, is_linear=is_linear and photo.dtype == photos[0].dtype) for photo in photos
    ]


def _is_linear(photo: Photo) -> bool:
    """By the file's curve. Where it states none, by what such files usually hold."""
    if colour.states_curve(photo.metadata):
        return colour.is_linear(colour.light_curve(photo.metadata))
    if photo.dtype.itemsize == 1 or photo.format_name not in ("tiff", "png"):
        return False
    return (
        photo.dtype.kind == "f" or stack.is_measurement(photo.metadata) or is_emission(photo.pixels)
    )


def _photo(stored: Stored, format_name: str) -> Photo:
    samples, white = stored.samples, np.float32(white_of(stored.samples.dtype))
    colours, others = stored.colours, stored.colours + stored.has_alpha
    pixels, alpha, extra = (
        np.divide(samples[..., bands], white, dtype=np.float32, order="C")
        for bands in (slice(colours), slice(colours, others), slice(others, None))
    )
    if stored.is_premultiplied and stored.has_alpha:
        np.divide(pixels, alpha, out=pixels, where=alpha > 0)
        if samples.dtype.kind == "u":
            np.minimum(pixels, 1, out=pixels)
    return Photo(
        pixels if colours == 3 else pixels[..., 0],
        samples.dtype,
        alpha[..., 0] if stored.has_alpha else None,
        stored.metadata,
        format_name,
        extra_channels=extra if extra.size else None,
    )


def codec(format_name: str) -> ModuleType:
    """Imported on first use, so that a run loads only the libraries of its own formats."""
    try:
        return import_module(f"deblur_cli.files.photo.codecs.{format_name}")
    except ImportError as error:
        if format_name not in EXTRAS:
            raise
        raise UnsupportedError(
            f"{format_name.upper()} needs the extra '{format_name}'; "
            f"install deblur-cli[{format_name}]"
        ) from error


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    with open_input(path) as stream:
        start = stream.read(48)
        if not start:
            raise FileError(f"{path}: the file is empty")
        matches = (name for name, mark in SIGNATURES.items() if re.match(mark, start, re.DOTALL))
        format_name = "raw" if path.suffix.lower() in RAW_SUFFIXES else next(matches, None)
        if not format_name:
            raise FileError(f"{path}: not a JPEG, PNG, TIFF, WebP, AVIF, HEIC or RAW image")
        if format_name == "tiff" and codec("tiff").is_camera_raw(stream):
            format_name = "raw"
        try:
            yield stream, format_name
        except UnsupportedError as error:
            raise FileError(f"{path}: {error}") from error
        except MemoryError, ImportError:
            raise
        except Exception as error:  # the libraries raise many kinds on damaged files
            lines = str(getattr(error, "detail", "") or error).strip().splitlines() or ["no detail"]
            is_unusual = "Unsupported JPEG" in lines[0] or isinstance(error, NotImplementedError)
            cause = "an unsupported kind of" if is_unusual else "cut off or damaged"
            raise FileError(
                f"{path}: {cause} {format_name.upper()} file ({lines[0].strip()})"
            ) from error
