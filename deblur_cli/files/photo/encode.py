"""Writing photographs with as much of the original's depth and metadata as the format holds."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from deblur_cli.analysis.levels import Levels
from deblur_cli.errors import DeblurError
from deblur_cli.files.disk import write_bytes
from deblur_cli.files.photo.codecs import vips
from deblur_cli.files.photo.decode import codec
from deblur_cli.files.photo.formats import Format, output_format
from deblur_cli.files.photo.metadata import colour, exif_block, iptc, xmp
from deblur_cli.files.photo.metadata.tags import Tags
from deblur_cli.files.photo.model import Metadata, Photo, Stored, UnsupportedError, white_of

log = logging.getLogger(__name__)


def write_photo(path: Path | str, photo: Photo) -> None:
    """Write `photo` in the format that `path` ends with, whole or not at all.

    Pixels are (H, W) or (H, W, 3), with white at 1. Integer formats clip them to their range.
    """
    write_bytes(Path(path), encode_photo(photo, output_format(Path(path))))


def check_fits(photo: Photo, form: Format) -> None:
    try:
        codec(form.name)
    except UnsupportedError as error:
        raise DeblurError(str(error)) from error
    if max(photo.pixels.shape[:2]) > form.max_side:
        raise DeblurError(f"{form.name} holds at most {form.max_side} pixels a side; use PNG")


def encode_photo(photo: Photo, form: Format, quality: int | None = None) -> bytes:
    """`quality`, from 1 to 100, is for the lossy formats."""
    return encode_pages([photo], form, quality)


def encode_pages(photos: Sequence[Photo], form: Format, quality: int | None = None) -> bytes:
    """Only TIFF takes more than one."""
    pages = []
    for photo in photos:
        check_fits(photo, form)
        photo = _tone_stated(photo, form)
        image = _quantised(photo, form)
        metadata, tags = _carried(photo.metadata, form, photo.pixels.shape)
        if form.name != "tiff":
            lossy = {"quality": quality} if form.is_lossy and quality else {}
            return bytes(codec(form.name).encode(image, metadata, tags, **lossy))
        colours = 3 if photo.pixels.ndim == 3 else 1
        stored = Stored(np.atleast_3d(image.numpy()), metadata, colours, photo.alpha is not None)
        pages.append((stored, tags))
    return bytes(codec("tiff").encode(pages))


def _tone_stated(photo: Photo, form: Format) -> Photo:
    """Linear light keeps its values where the depth allows, and is marked to look right."""
    if not photo.is_linear:
        return photo
    pixels, metadata = photo.pixels, photo.metadata
    is_stated = colour.states_curve(metadata)
    # In 8 bits it would be dark and banded; lossy codecs spend their bits by sRGB's curve.
    if _stored_type(photo.dtype, form).itemsize == 1 or form.is_lossy:
        levels = Levels() if is_stated else _levels_of_counts(photo)
        pixels, metadata = colour.for_srgb_curve(levels.normalise(pixels), metadata)
    elif not is_stated and form.name not in (photo.format_name, "tiff"):
        metadata = replace(metadata, colour_code=colour.LINEAR_SRGB)
    return replace(photo, pixels=pixels, metadata=metadata)


def _levels_of_counts(photo: Photo) -> Levels:
    """Counts have no white, and a few sharpened peaks must not set one. Most floats have 1."""
    visible = photo.visible
    bright = float(np.quantile(visible.flat[:: visible.size // 250_000 + 1], 0.999))
    has_white = photo.dtype.kind == "f" and 0.02 < bright < 2
    return Levels() if has_white else Levels.of(np.minimum(visible, bright))


def _quantised(photo: Photo, form: Format) -> pyvips.Image:
    """Not yet computed, so that the samples stream into the encoder."""
    dtype, pixels = _stored_type(photo.dtype, form), photo.pixels
    if dtype.kind != "f" and not np.isfinite([pixels.min(), pixels.max()]).all():
        pixels = np.nan_to_num(pixels, posinf=1, neginf=0)
    if (
        photo.dtype.kind != "u"
        and dtype.kind == "u"
        and (pixels.min() < -0.1 or pixels.max() > 1.1)
    ):
        log.warning("%s clips values outside 0 to 1; write TIFF to keep them", form.name)

    planes = [pixels]
    if photo.alpha is not None and form.has_alpha:
        planes.append(photo.alpha)
    elif photo.alpha is not None and photo.alpha.min() < 1:
        log.warning("%s holds no transparency; write PNG to keep it", form.name)
    if photo.extra_channels is not None and form.name == "tiff":
        planes.append(photo.extra_channels)
    elif photo.extra_channels is not None:
        log.warning("%s holds no extra channels; write TIFF to keep them", form.name)
    image, *others = (vips.view(np.asarray(plane, np.float32)) for plane in planes)
    image = image.bandjoin(others) if others else image
    if dtype.kind != "f":
        image = (image * white_of(dtype)).rint()
    spaces = ("grey16", "rgb16") if dtype == np.uint16 else ("b-w", "srgb")
    image = image.cast(vips.TYPES[dtype.str[1:]])  # clips to an integer type's range
    return image.copy(interpretation=spaces[pixels.ndim == 3])


def _stored_type(dtype: np.dtype[Any], form: Format) -> np.dtype[Any]:
    if form.name == "tiff":
        return dtype
    return np.dtype(np.uint16 if dtype.itemsize > 1 and form.max_bits > 8 else np.uint8)


def _carried(metadata: Metadata, form: Format, shape: tuple[int, ...]) -> tuple[Metadata, Tags]:
    """What the format has no place for goes into EXIF or XMP, which every format holds."""
    if metadata.attachments:
        names = " and the ".join(metadata.attachments)
        log.warning("the result leaves out the %s of the original", names)
    if colour.is_hdr(metadata.colour_code) and form.name not in ("png", "avif", "heic"):
        log.warning("%s cannot be marked as HDR; write AVIF or PNG to keep highlights", form.name)
    packet, tags = xmp.for_result(metadata.xmp), exif_block.result_tags(metadata, shape)
    if form.name not in ("png", "jpeg"):
        exif_block.put_texts(tags, dict(metadata.texts))
    if form.name in ("webp", "avif", "heic"):
        exif_block.put_resolution(tags, metadata.resolution)
        packet = xmp.with_properties(packet, iptc.as_xmp_properties(metadata.iptc))
    return replace(metadata, xmp=packet), tags
