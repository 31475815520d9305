"""The facts in EXIF that deblurring uses."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from PIL.ExifTags import IFD, Base

from deblur_cli.files.photo.metadata.tags import MAIN, Tags

FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
APS_C_DIAGONAL_MM = 26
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
    diagonal = math.hypot(*shape[:2])
    if equivalent := tags.number(MAIN, Base.FocalLengthIn35mmFilm):
        return equivalent * diagonal / FULL_FRAME_DIAGONAL_MM
    sensor = _sensor_diagonal_mm(tags, diagonal)
    return tags.number(MAIN, Base.FocalLength) * diagonal / sensor or None


def _sensor_diagonal_mm(tags: Tags, diagonal: float) -> float:
    """Infinite where it is not known.

    The focal plane's resolution counts the camera's pixels. Editors that shrink a picture leave it,
    and many rewrite the recorded size, so that the sensor seems small. A small sensor is believed
    only on the word of the interoperability directory, which editors leave alone.
    """
    unit = MM_PER_UNIT.get(int(tags.number(MAIN, Base.FocalPlaneResolutionUnit)) or 2)
    resolution = tags.number(MAIN, Base.FocalPlaneXResolution)
    if not (unit and resolution):
        return math.inf
    original, recorded = (
        math.hypot(tags.number(MAIN, width), tags.number(MAIN, height))
        for width, height in (
            (Base.RelatedImageWidth, Base.RelatedImageLength),
            (Base.ExifImageWidth, Base.ExifImageHeight),
        )
    )
    sensor = (original or recorded or diagonal) * unit / resolution
    return sensor if original or sensor >= APS_C_DIAGONAL_MM else math.inf


def _camera_tags(exif: bytes) -> Tags:
    """All in the first directory, where some RAW files have them anyway."""
    tags = Tags.parse(exif)
    for name in (IFD.Exif, IFD.Interop):
        tags.directories.setdefault(MAIN, {}).update(tags.directories.get(name, {}))
    return tags
