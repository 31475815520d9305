"""The facts in EXIF that deblurring uses."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from PIL.ExifTags import IFD, Base

from deblur_cli.core.poses import SHORTEST_FOCAL_LENGTH
from deblur_cli.files.photo.metadata.tags import MAIN, Tags

FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
SENSOR_WIDTHS_MM = ((21.5, 24.5), (34.5, 38), (43, 45))  # APS-C, full frame, medium format
MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}


@dataclass(frozen=True)
class Exposure:
    taken: datetime
    seconds: float


def exposure(exif: bytes) -> Exposure | None:
    """When the shot was taken and for how long, if the camera recorded both."""
    tags = _camera_tags(exif)
    with suppress(ValueError):
        taken = datetime.strptime(tags.text(MAIN, Base.DateTimeOriginal)[:19], "%Y:%m:%d %H:%M:%S")
        fraction = float(f"0.{tags.text(MAIN, Base.SubsecTimeOriginal)}")
        if seconds := tags.number(MAIN, Base.ExposureTime):
            return Exposure(taken + timedelta(seconds=fraction), seconds)
    return None


def focal_length_pixels(exif: bytes, shape: tuple[int, ...]) -> float | None:
    """The focal length in pixels of a picture of `shape`, taken to be the whole frame."""
    tags = _camera_tags(exif)
    side = max(shape[:2])
    if equivalent := tags.number(MAIN, Base.FocalLengthIn35mmFilm):
        pixels = equivalent * math.hypot(*shape[:2]) / FULL_FRAME_DIAGONAL_MM
    else:
        pixels = tags.number(MAIN, Base.FocalLength) * side / _sensor_width(tags, side)
    return pixels if pixels >= SHORTEST_FOCAL_LENGTH * side else None  # a fisheye, or a bad tag


def _sensor_width(tags: Tags, side: int) -> float:
    """In millimetres; infinite where it is not known.

    The focal plane's resolution counts the camera's pixels. Editors that shrink a picture leave it,
    and many rewrite the recorded size, so that the sensor seems smaller than it is. They leave the
    size in the interoperability directory alone.
    """
    unit = MM_PER_UNIT.get(int(tags.number(MAIN, Base.FocalPlaneResolutionUnit)) or 2)
    resolution = tags.number(MAIN, Base.FocalPlaneXResolution)
    if not (unit and resolution):
        return math.inf
    original, recorded = (
        max(tags.number(MAIN, code) for code in codes)
        for codes in (
            (Base.RelatedImageWidth, Base.RelatedImageLength),
            (Base.ExifImageWidth, Base.ExifImageHeight),
        )
    )
    width = (original or recorded or side) * unit / resolution
    is_real = any(low <= width <= high for low, high in SENSOR_WIDTHS_MM)
    return width if is_real or original or recorded not in (0, side) else math.inf


def _camera_tags(exif: bytes) -> Tags:
    """All in the first directory, where some RAW files have them anyway."""
    tags = Tags.parse(exif)
    for name in (IFD.Exif, IFD.Interop):
        tags.directories.setdefault(MAIN, {}).update(tags.directories.get(name, {}))
    return tags
