"""Reading photographs: finding the format, and from stored samples to upright float pixels."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import numpy as np

from deblur_cli.files.disk import FileError, open_input
from deblur_cli.files.photo.codecs import vips
from deblur_cli.files.photo.formats import RAW_SUFFIXES
from deblur_cli.files.photo.model import Header, Photo, UnsupportedError, white_of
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
    path = Path(path)
    with _opened(path) as (stream, format_name):
        if (
            megapixels := codec(format_name).read_header(stream).pixel_count / 1e6
        ) > max_megapixels:
            raise UnsupportedError(
                f"{megapixels:.4g} MP is over the limit of {max_megapixels:g} MP; "
                "raise it with --max-megapixels"
            )
        stored = vips.upright(codec(format_name).decode(stream))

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
    if samples.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise FileError(f"{path}: has NaN or infinite pixels")
    return Photo(
        pixels if colours == 3 else pixels[..., 0],
        samples.dtype,
        alpha[..., 0] if stored.has_alpha else None,
        stored.metadata,
        format_name,
        is_linear=format_name == "raw",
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
            f"reading {format_name.upper()} needs the extra '{format_name}'; "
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
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # the libraries raise many kinds on damaged files
            lines = str(getattr(error, "detail", "") or error).strip().splitlines() or ["no detail"]
            is_unusual = "Unsupported JPEG" in lines[0] or isinstance(error, NotImplementedError)
            cause = "an unsupported kind of" if is_unusual else "cut off or damaged"
            raise FileError(
                f"{path}: {cause} {format_name.upper()} file ({lines[0].strip()})"
            ) from error
