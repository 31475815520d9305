"""The TIFF tags that libvips passes over: EXIF, and the marks of thumbnails and RAW files."""

import struct
from contextlib import suppress
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from deblur_cli.files.photo.exif import DAMAGED

# In a TIFF's first directory, the tags that describe the photograph and not the pixel layout.
DESCRIPTIVE_TAGS = (
    Base.ImageDescription, Base.Make, Base.Model, Base.Software, Base.DateTime, Base.Artist,
    Base.Copyright,
)  # fmt: skip
TELLING_TAGS = (Base.NewSubfileType, Base.SubIFDs, Base.DNGVersion)


def _descriptive(source: Image.Exif) -> Image.Exif:
    kept = Image.Exif()
    kept.update({tag: source[tag] for tag in DESCRIPTIVE_TAGS if tag in source})
    for directory in (IFD.Exif, IFD.GPSInfo):
        # These two point into the old file.
        dropped = (Base.MakerNote, IFD.Interop)
        if tags := {k: v for k, v in source.get_ifd(directory).items() if k not in dropped}:
            kept[directory] = tags
    return kept


def read_exif(stream: BinaryIO) -> bytes:
    """The EXIF block of a TIFF, or of a RAW file built on TIFF. libvips passes over it."""
    with suppress(*DAMAGED):
        stream.seek(0)
        source = Image.Exif()
        source.load_from_fp(stream)
        if kept := _descriptive(source):
            return kept.tobytes()
    return b""


def _directories(stream: BinaryIO, count: int) -> list[dict[int, Any]]:
    """The telling tags of the first `count` pages."""
    pages: list[dict[int, Any]] = []
    with suppress(*DAMAGED):
        stream.seek(0)
        head = stream.read(8)
        directory = ImageFileDirectory_v2(head + stream.read(8) if head[2] == ord("+") else head)
        for _ in range(count):
            stream.seek(directory.next)
            directory.load(stream)
            pages.append({tag: directory[tag] for tag in TELLING_TAGS if tag in directory})
    return pages


def _is_thumbnail(page: dict[int, Any]) -> bool:
    return bool(page.get(Base.NewSubfileType, 0) & 0b101)  # a smaller copy, or a mask


def count_thumbnails(stream: BinaryIO, pages: int) -> int:
    return sum(map(_is_thumbnail, _directories(stream, pages)[1:]))


def is_camera_raw(stream: BinaryIO) -> bool:
    """Most RAW files are TIFFs by their signature, and would load as a mosaic or a thumbnail."""
    stream.seek(8)
    return stream.read(3) == b"CR\x02" or any(
        Base.DNGVersion in page or (_is_thumbnail(page) and Base.SubIFDs in page)
        for page in _directories(stream, 1)
    )


def with_exif(tiff: bytes, exif: bytes) -> bytes:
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
