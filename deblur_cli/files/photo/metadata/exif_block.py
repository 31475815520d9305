"""The EXIF of a result: the source's entries, less what described the old pixels."""

import re

from PIL.ExifTags import IFD, Base

from deblur_cli.files.photo.metadata.tags import (
    ASCII,
    LONG,
    MAIN,
    RATIONAL,
    SHORT,
    UNDEFINED,
    Tags,
)
from deblur_cli.files.photo.model import Metadata, Resolution

RESOLUTION_TAGS = (Base.XResolution, Base.YResolution, Base.ResolutionUnit)
# These give the old picture's size, or point at data that is not carried.
LAYOUT_TAGS = (
    Base.ImageWidth, Base.ImageLength, Base.StripOffsets, Base.StripByteCounts, Base.TileOffsets,
    Base.TileByteCounts, Base.SubIFDs, Base.JpegIFOffset, Base.JpegIFByteCount, Base.XMLPacket,
    Base.ImageResources,
)  # fmt: skip
TEXT_TAGS = {
    "Title": Base.DocumentName,
    "Author": Base.Artist,
    "Description": Base.ImageDescription,
    "Copyright": Base.Copyright,
    "Software": Base.Software,
}
JPEG_START = re.compile(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0-\xef\xfe]")


def orientation_of(tags: Tags) -> int:
    orientation = int(tags.number(MAIN, Base.Orientation))
    return orientation if 1 <= orientation <= 8 else 1


def resolution_of(tags: Tags) -> Resolution | None:
    across, down, unit = (tags.number(MAIN, code) for code in RESOLUTION_TAGS)
    return known_resolution(across, down or across, int(unit) or 2)


def known_resolution(across: float, down: float, unit: int) -> Resolution | None:
    """Writers that know no resolution put 1 by 1 with no unit."""
    if min(across, down) <= 0 or unit not in (1, 2, 3) or (across, down, unit) == (1, 1, 1):
        return None
    return Resolution(across, down, unit)


def result_tags(metadata: Metadata, shape: tuple[int, ...]) -> Tags:
    """For upright pixels of `shape`. The thumbnail's directory is never read, so it is gone."""
    tags = Tags.parse(metadata.exif)
    tags.remove(MAIN, *LAYOUT_TAGS)
    if tags.data(MAIN, Base.Orientation):
        tags.put(MAIN, Base.Orientation, SHORT, 1)
    for code, length in ((Base.ExifImageHeight, shape[0]), (Base.ExifImageWidth, shape[1])):
        if tags.data(IFD.Exif, code):
            tags.put(IFD.Exif, code, LONG, length)
    if metadata.resolution and any(tags.directories.values()):
        put_resolution(tags, metadata.resolution)
    if note := tags.data(IFD.Exif, Base.MakerNote):
        tags.put(IFD.Exif, Base.MakerNote, UNDEFINED, _without_previews(note))
    return tags


def put_resolution(tags: Tags, resolution: Resolution | None) -> None:
    for code, kind, value in zip(
        RESOLUTION_TAGS, (RATIONAL, RATIONAL, SHORT), resolution or (), strict=False
    ):
        tags.put(MAIN, code, kind, value)


def put_texts(tags: Tags, texts: dict[str, str]) -> None:
    """For formats without text of their own. Entries that are already there win."""
    for keyword, code in TEXT_TAGS.items():
        if keyword in texts and not tags.text(MAIN, code):
            tags.put(MAIN, code, ASCII, texts[keyword].encode() + b"\0")
    if "Comment" in texts and not tags.data(IFD.Exif, Base.UserComment)[8:].strip(b" \0"):
        comment = texts["Comment"].encode("utf-16-le" if tags.order == "<" else "utf-16-be")
        tags.put(IFD.Exif, Base.UserComment, UNDEFINED, b"UNICODE\0" + comment)


def _without_previews(note: bytes) -> bytes:
    """Some makers keep a JPEG of the scene in their note. Zeros in its place move nothing else."""
    blanked, at = bytearray(note), 0
    while (start := JPEG_START.search(note, at)) and (
        end := note.find(b"\xff\xd9", start.end())
    ) > 0:
        at = end + 2
        blanked[start.start() : at] = bytes(at - start.start())
    return bytes(blanked)
