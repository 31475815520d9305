"""Reading photographs: libvips for the common formats, the extras for HEIC and RAW."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from io import BytesIO
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import numpy as np
import pyvips

from deblur_cli.core.arrays import Array
from deblur_cli.files.disk import FileError, open_input
from deblur_cli.files.photo.formats import RAW_SUFFIXES
from deblur_cli.files.photo.model import Metadata, Photo, white_of
from deblur_cli.files.photo.png_chunks import read_colour_chunks
from deblur_cli.settings import MAX_MEGAPIXELS

# The cache would keep whole decoded pictures alive.
pyvips.cache_set_max(0)

SIGNATURES = {
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "webp": rb"RIFF....WEBP",
    "avif": rb"....ftyp(?:....)*?avi[fs]",
    "heic": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
}
# Phones and editors write files that draw these from libjpeg, with every pixel intact.
HARMLESS_JPEG_WARNING = r"Invalid SOS|unknown JFIF|extraneous bytes before marker 0x(?!d\d)"


@dataclass(frozen=True)
class Header:
    """What is known before any pixel is decoded."""

    pixel_count: int
    exif: bytes


def read_header(path: Path) -> Header:
    with _opened(path) as (stream, format_name):
        return _header(path, stream, format_name)


def read_photo(path: Path | str, max_megapixels: float = MAX_MEGAPIXELS) -> Photo:
    """Read a file, or standard input for `-`. Raises `FileError` with the cause.

    `.pixels` is upright float32, (H, W) or (H, W, 3) in RGB order, with the file's tone curve.
    Integers are divided by their type's maximum; floats are as stored.
    """
    path = Path(path)
    with _opened(path) as (stream, format_name):
        header = _header(path, stream, format_name)
        if header.pixel_count > max_megapixels * 1e6:
            raise FileError(
                f"{path}: {header.pixel_count / 1e6:.4g} MP is over the limit of "
                f"{max_megapixels:g} MP; raise it with --max-megapixels"
            )
        if format_name == "raw":
            stored, metadata = _decode_raw(path, stream), Metadata(exif=header.exif)
        elif format_name == "heic":
            stored, metadata = _decode_heic(path, stream, header.exif)
        else:
            stored, metadata = _decode_vips(stream, format_name, header.exif)
        if format_name == "png":
            metadata = replace(metadata, png_colour=read_colour_chunks(stream))

    stored = np.atleast_3d(stored)
    bands, white = stored.shape[2], np.float32(white_of(stored.dtype))
    if bands > 4 or stored.dtype.kind == "c":
        raise FileError(f"{path}: has {bands} channels of {stored.dtype}; expected grey or RGB")
    pixels = np.divide(stored[..., :3] if bands > 2 else stored[..., 0], white, dtype=np.float32)
    alpha = None if bands % 2 else np.divide(stored[..., -1], white, dtype=np.float32)
    if stored.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise FileError(f"{path}: has NaN or infinite pixels")
    return Photo(pixels, stored.dtype, alpha, metadata, format_name, format_name == "raw")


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
        if format_name == "tiff":
            from deblur_cli.files.photo.tiff_tags import is_camera_raw

            format_name = "raw" if is_camera_raw(stream) else "tiff"
        try:
            yield stream, format_name
        except FileError:
            raise
        except (pyvips.Error, *_extra_errors(path, format_name)) as error:
            lines = str(getattr(error, "detail", "") or error).strip().splitlines() or ["no detail"]
            raise FileError(
                f"{path}: cut off or damaged {format_name.upper()} file ({lines[0].strip()})"
            ) from error


def _extra(path: Path, format_name: str) -> ModuleType:
    try:
        return import_module({"raw": "rawpy", "heic": "pillow_heif"}[format_name])
    except ImportError as error:
        raise FileError(
            f"{path}: reading {format_name.upper()} needs the extra '{format_name}'; "
            f"install deblur-cli[{format_name}]"
        ) from error


def _extra_errors(path: Path, format_name: str) -> tuple[type[Exception], ...]:
    if format_name == "raw":
        return (_extra(path, "raw").LibRawError,)
    return (ValueError, EOFError, SyntaxError, RuntimeError) if format_name == "heic" else ()


def _header(path: Path, stream: BinaryIO, format_name: str) -> Header:
    stream.seek(0)
    if format_name == "raw":
        with _extra(path, "raw").RawPy() as raw:
            raw.open_buffer(stream)
            count, pages, exif = raw.sizes.width * raw.sizes.height, 1, b""
    elif format_name == "heic":
        heif = _extra(path, "heic").open_heif(stream)
        count, pages, exif = heif.size[0] * heif.size[1], 1, heif.info.get("exif") or b""
    else:
        image = _load(stream)
        count, pages = image.width * image.height, image.get_n_pages()
        exif = _blob(image, "exif-data")
    if pages > 1 and format_name == "tiff":
        from deblur_cli.files.photo.tiff_tags import count_thumbnails

        pages -= count_thumbnails(stream, pages)
    if pages > 1:
        raise FileError(f"{path}: has {pages} pages or frames; save each as a file of its own")
    if format_name in ("tiff", "raw"):
        from deblur_cli.files.photo.tiff_tags import read_exif

        exif = read_exif(stream)
    return Header(count, exif)


def _load(stream: BinaryIO, fail_on: str = "error") -> pyvips.Image:
    stream.seek(0)
    # By name, libvips would take "[1]" for options.
    if isinstance(stream, BytesIO):
        source = pyvips.Source.new_from_memory(stream.read())
    else:
        source = pyvips.Source.new_from_descriptor(stream.fileno())
    return pyvips.Image.new_from_source(source, "", fail_on=fail_on, memory=True)


def _blob(image: pyvips.Image, name: str) -> bytes:
    return bytes(image.get(name)) if image.get_typeof(name) else b""


def _decode_vips(stream: BinaryIO, format_name: str, exif: bytes) -> tuple[Array, Metadata]:
    # libjpeg only warns of lost data; the other libraries raise errors.
    if format_name == "jpeg":
        try:
            return _pull_pixels(_load(stream, fail_on="warning"), exif)
        except pyvips.Error as error:
            if not re.search(HARMLESS_JPEG_WARNING, error.detail):
                raise
    return _pull_pixels(_load(stream), exif)


def _pull_pixels(image: pyvips.Image, exif: bytes) -> tuple[Array, Metadata]:
    image = image.autorot()
    if image.interpretation == "cmyk":
        depth = 16 if image.format == "ushort" else 8
        image = image.icc_transform("srgb", embedded=True, input_profile="cmyk", depth=depth)
    elif image.interpretation in ("lab", "labq", "labs"):
        image = image.colourspace("rgb16" if image.interpretation == "labs" else "srgb")
    icc, xmp, iptc = (_blob(image, f"{name}-data") for name in ("icc-profile", "xmp", "iptc"))
    return image.numpy(), Metadata(icc, exif, xmp, iptc, (image.xres, image.yres))


def _decode_heic(path: Path, stream: BinaryIO, exif: bytes) -> tuple[Array, Metadata]:
    stream.seek(0)
    library = _extra(path, "heic")
    library.options.DECODE_THREADS = pyvips.concurrency_get()
    heif = library.open_heif(stream, convert_hdr_to_8bit=False)
    icc, xmp = (heif.info.get(name) or b"" for name in ("icc_profile", "xmp"))
    return np.array(heif), Metadata(icc, exif, xmp)


def _decode_raw(path: Path, stream: BinaryIO) -> Array:
    stream.seek(0)
    with _extra(path, "raw").imread(stream) as raw:
        developed: Array = raw.postprocess(
            gamma=(1, 1), no_auto_bright=True, output_bps=16, use_camera_wb=True
        )
    return developed
