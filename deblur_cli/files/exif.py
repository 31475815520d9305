"""EXIF and TIFF tags: the facts that deblurring uses, and carrying the block between formats."""

import math
import struct
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from io import BytesIO
from typing import Any, BinaryIO

import pyvips
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

# In a TIFF's first directory, the tags that describe the photograph and not the pixel layout.
DESCRIPTIVE_TAGS = (
    Base.ImageDescription, Base.Make, Base.Model, Base.Software, Base.DateTime, Base.Artist,
    Base.Copyright,
)  # fmt: skip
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


def _descriptive(source: Image.Exif) -> Image.Exif:
    kept = Image.Exif()
    kept.update({tag: source[tag] for tag in DESCRIPTIVE_TAGS if tag in source})
    for directory in (IFD.Exif, IFD.GPSInfo):
        # These two point into the old file.
        dropped = (Base.MakerNote, IFD.Interop)
        if tags := {k: v for k, v in source.get_ifd(directory).items() if k not in dropped}:
            kept[directory] = tags
    return kept


def read_from_tiff(stream: BinaryIO) -> bytes:
    """The EXIF block of a TIFF, or of a RAW file built on TIFF. libvips passes over it."""
    with suppress(*DAMAGED):
        stream.seek(0)
        source = Image.Exif()
        source.load_from_fp(stream)
        if kept := _descriptive(source):
            return kept.tobytes()
    return b""


def count_tiff_thumbnails(stream: BinaryIO, pages: int) -> int:
    """How many pages after the first are marked as its thumbnail, smaller copy or mask."""
    count = 0
    with suppress(*DAMAGED):
        stream.seek(0)
        head = stream.read(8)
        directory = ImageFileDirectory_v2(head + stream.read(8) if head[2] == ord("+") else head)
        for page in range(pages):
            stream.seek(directory.next)
            directory.load(stream)
            count += page > 0 and bool(directory.get(Base.NewSubfileType, 0) & 0b101)
    return count


def add_to_tiff(tiff: bytes, exif: bytes) -> bytes:
    """Append the tags, then a new first directory that lists them beside the old entries."""
    if tiff[:4] != b"II*\0":
        return tiff
    with suppress(*DAMAGED):
        source = Image.Exif()
        source.load(exif)
        kept = _descriptive(source)
        kept.endian = "<"
        start = len(tiff) + len(tiff) % 2
        added = kept.tobytes(start)[14:]  # past "Exif\0\0" and a TIFF header
        added += b"\0" * (len(added) % 2)
        entries = _entries(added, 0) | _entries(tiff, int.from_bytes(tiff[4:8], "little"))
        directory = [struct.pack("<H", len(entries)), *(entries[tag] for tag in sorted(entries))]
        head = struct.pack("<4sI", tiff[:4], start + len(added))
        padding = b"\0" * (start - len(tiff))
        return b"".join([head, memoryview(tiff)[8:], padding, added, *directory, b"\0" * 4])
    return tiff


def _entries(data: bytes, offset: int) -> dict[int, bytes]:
    (count,) = struct.unpack_from("<H", data, offset)
    entries = (data[at : at + 12] for at in range(offset + 2, offset + 2 + 12 * count, 12))
    return {int.from_bytes(entry[:2], "little"): entry for entry in entries}
