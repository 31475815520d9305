"""Writing photographs with as much of the original's depth and metadata as the format holds."""

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from deblur_cli.core.arrays import Array
from deblur_cli.core.srgb import to_encoded
from deblur_cli.errors import DeblurError
from deblur_cli.files.disk import write_bytes
from deblur_cli.files.photo.formats import Format, output_format
from deblur_cli.files.photo.model import Metadata, Photo, white_of
from deblur_cli.files.photo.png_chunks import with_chunks

log = logging.getLogger(__name__)

VIPS_TYPES = {
    "u1": "uchar", "i1": "char", "u2": "ushort", "i2": "short",
    "u4": "uint", "i4": "int", "f4": "float", "f8": "double",
}  # fmt: skip


def write_photo(path: Path | str, photo: Photo) -> None:
    """Write `photo` in the format that `path` ends with, whole or not at all.

    Pixels are (H, W) or (H, W, 3), with white at 1. Integer formats clip them to their range.
    """
    write_bytes(Path(path), encode_photo(photo, output_format(Path(path))))


def check_fits(photo: Photo, form: Format) -> None:
    if max(photo.pixels.shape[:2]) > form.max_side:
        raise DeblurError(f"{form.name} holds at most {form.max_side} pixels a side; use PNG")


def encode_photo(photo: Photo, form: Format) -> bytes:
    check_fits(photo, form)
    dtype = _stored_type(photo.dtype, form)
    # Linear light in 8 bits would be dark and banded.
    pixels = to_encoded(photo.pixels) if photo.is_linear and dtype.itemsize == 1 else photo.pixels
    if (
        photo.dtype.kind != "u"
        and dtype.kind == "u"
        and (pixels.min() < -0.1 or pixels.max() > 1.1)
    ):
        log.warning("%s clips values outside 0 to 1; write TIFF to keep them", form.name)

    image = _as_vips(pixels)
    if photo.alpha is not None and form.has_alpha:
        image = image.bandjoin(_as_vips(photo.alpha))
    elif photo.alpha is not None and photo.alpha.min() < 1:
        log.warning("%s holds no transparency; write PNG to keep it", form.name)
    if dtype.kind != "f":
        image = (image * white_of(dtype)).rint()
    spaces = ("grey16", "rgb16") if dtype == np.uint16 else ("b-w", "srgb")
    across, down = photo.metadata.pixels_per_mm
    image = image.cast(VIPS_TYPES[dtype.str[1:]])  # clips to an integer type's range
    image = image.copy(interpretation=spaces[pixels.ndim == 3], xres=across, yres=down)
    _attach(image, photo.metadata)

    data: bytes = image.write_to_buffer(form.saver)
    if form.name == "tiff" and photo.metadata.exif:
        from deblur_cli.files.photo.tiff_tags import with_exif

        return with_exif(data, photo.metadata.exif)
    return with_chunks(data, photo.metadata.png_colour) if form.name == "png" else data


def _stored_type(dtype: np.dtype[Any], form: Format) -> np.dtype[Any]:
    if form.name == "tiff":
        return dtype
    return np.dtype(np.uint16 if dtype.itemsize > 1 and form.max_bits > 8 else np.uint8)


def _as_vips(pixels: Array) -> pyvips.Image:
    """A view, not a copy: quantising then streams into the encoder."""
    pixels = np.ascontiguousarray(np.atleast_3d(pixels), np.float32)
    height, width, bands = pixels.shape
    return pyvips.Image.new_from_memory(pixels.data, width, height, bands, "float")


def _attach(image: pyvips.Image, metadata: Metadata) -> None:
    # The pixels are upright now, and a viewer that trusts XMP must not turn them again.
    xmp = re.sub(rb"""(tiff:Orientation(?:=["']|>))\d""", rb"\g<1>1", metadata.xmp)
    for name, blob in (("icc-profile", metadata.icc), ("xmp", xmp), ("iptc", metadata.iptc)):
        if blob:
            image.set_type(pyvips.GValue.blob_type, f"{name}-data", blob)
    if metadata.exif:
        from deblur_cli.files.photo.exif import copy_to_vips

        copy_to_vips(metadata.exif, image)
    image.set_type(pyvips.GValue.gint_type, "orientation", 1)
