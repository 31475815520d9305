"""EXIF: the facts that deblurring uses, and carrying the block between formats."""

import math
import struct
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from io import BytesIO
from typing import Any

import pyvips
from PIL import Image
from PIL.ExifTags import IFD, Base

FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
# What Pillow raises on a damaged block, which must not cost the photograph.
DAMAGED = (SyntaxError, ValueError, TypeError, OSError, KeyError, struct.error)

warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")


@dataclass(frozen=True)
class Exposure:
    taken: datetime
    seconds: float


def exposure(exif: bytes) -> Exposure | None:
    """When the shot was taken and for how long, if the camera recorded both."""
    tags = _camera_tags(exif)
    with suppress(ValueError):
        taken = datetime.strptime(str(tags.get(Base.DateTimeOriginal))[:19], "%Y:%m:%d %H:%M:%S")
        digits = str(tags.get(Base.SubsecTimeOriginal, "")).strip(" \0")
        if seconds := _positive(tags, Base.ExposureTime):
            return Exposure(taken + timedelta(seconds=float(f"0.{digits}")), seconds)
    return None


def focal_length_pixels(exif: bytes, shape: tuple[int, ...]) -> float | None:
    """The focal length in pixels of a picture of `shape`, taken to be the whole frame."""
    tags = _camera_tags(exif)
    if equivalent := _positive(tags, Base.FocalLengthIn35mmFilm):
        return equivalent * math.hypot(*shape[:2]) / FULL_FRAME_DIAGONAL_MM
    unit = MM_PER_UNIT.get(tags.get(Base.FocalPlaneResolutionUnit, 2), math.inf)
    native = _positive(tags, Base.FocalLength) * _positive(tags, Base.FocalPlaneXResolution) / unit
    recorded = max(_positive(tags, Base.ExifImageWidth), _positive(tags, Base.ExifImageHeight))
    return native * (max(shape[:2]) / recorded if recorded else 1) or None


def _positive(tags: dict[int, Any], tag: int) -> float:
    """The tag's value, or 0 where it is missing or makes no sense."""
    with suppress(*DAMAGED):
        if 0 < (value := float(tags[tag])) < math.inf:
            return value
    return 0.0


def _camera_tags(exif: bytes) -> dict[int, Any]:
    with suppress(*DAMAGED):
        block = Image.Exif()
        block.load(exif)
        return {**block, **block.get_ifd(IFD.Exif)}
    return {}


def copy_to_vips(exif: bytes, image: pyvips.Image) -> None:
    """libvips saves only tags that it also holds as fields, and makes those only when loading."""
    carrier = BytesIO()
    Image.new("L", (1, 1)).save(carrier, "PNG", exif=exif)
    loaded = pyvips.Image.new_from_buffer(carrier.getvalue(), "")
    for name in loaded.get_fields():
        if name.startswith("exif-") and not name.startswith("exif-ifd1"):  # 1: the old thumbnail
            image.set_type(loaded.get_typeof(name), name, loaded.get(name))
