"""Decoding a JPEG's pixels, and telling damage from quirks.

JPEG has no checksum. Damage shows only as a warning from libjpeg, often after the last row, where
libvips has stopped listening, and only the first warning is reported. So the known quirks are
mended first, and any warning that remains refuses the file.
"""

import re
import struct
from dataclasses import dataclass, replace

import pyvips
import simplejpeg

from deblur_cli.core.arrays import Array

MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
START, END = b"\xff\xd8", b"\xff\xd9"
START_OF_SCAN, APP0, ADOBE = 0xDA, 0xE0, 0xEE
SEQUENTIAL_FRAMES = {0xC0, 0xC1, 0xC9}
SPARE_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
# libjpeg reads this far ahead, and some cameras leave as much after the scan. A decoder that has
# lost step leaves whole blocks unread.
SLACK = 16
MAX_PADDED_SCANS = 32


@dataclass(frozen=True)
class Segment:
    marker: int
    payload: bytes
    scan: bytes = b""  # the entropy-coded data that follows a start of scan

    def __bytes__(self) -> bytes:
        head = struct.pack(">BBH", 0xFF, self.marker, len(self.payload) + 2)
        return head + self.payload + self.scan


def split_segments(data: bytes) -> tuple[list[Segment], bytes]:
    """The first picture's segments, without stray bytes between them, and what follows it."""
    segments = []
    found = MARKER.search(data)
    while found and found[0] != END:
        marker, start = found[0][1], found.end() + 2
        stop = max(start, found.end() + int.from_bytes(data[found.end() : start]))
        found = MARKER.search(data, stop)
        scan = data[stop : found.start()] if found and marker == START_OF_SCAN else b""
        segments.append(Segment(marker, data[start:stop], scan.rstrip(b"\xff")))
    if not found:
        raise ValueError("no end marker")
    return segments, data[found.end() :]


def decode_scans(segments: list[Segment], bands: int) -> Array:
    """Grey, RGB, or CMYK with 0 for no ink."""
    is_sequential = any(segment.marker in SEQUENTIAL_FRAMES for segment in segments)
    segments = [_mended(each, is_sequential) for each in segments if _affects_pixels(each)]
    for _ in range(MAX_PADDED_SCANS):
        try:
            return _decoded(segments, bands, strict=True)
        except ValueError as error:
            if not (spare := SPARE_BYTES.search(str(error))):
                raise
            count, is_last = int(spare[1]), spare[2] == "d9"
            padded = [at for at, each in enumerate(segments) if _is_padding(each.scan, count)]
            if is_last and (count <= SLACK or len(segments) - 1 in padded):
                return _decoded(segments, bands, strict=False)
            if not padded:
                raise
            segments[padded[0]] = replace(
                segments[padded[0]], scan=segments[padded[0]].scan[:-count]
            )
    raise ValueError("stray bytes after many scans")


def _affects_pixels(segment: Segment) -> bool:
    is_jfif = segment.marker == APP0 and segment.payload.startswith(b"JFIF\0")
    return segment.marker < APP0 or segment.marker == ADOBE or is_jfif


def _mended(segment: Segment, is_sequential: bool) -> Segment:
    if segment.marker == APP0:  # of whatever version; it says only that the colours are YCbCr
        return Segment(APP0, b"JFIF\0" + struct.pack(">3B2H2x", 1, 1, 0, 1, 1))
    if segment.marker == START_OF_SCAN and is_sequential:  # phones leave these fields zero
        return replace(segment, payload=segment.payload[:-3] + b"\x00\x3f\x00")
    return segment


def _is_padding(scan: bytes, count: int) -> bool:
    """A run of one byte. If the decoder has used much of the run, it has replaced lost data."""
    return count <= len(scan) - len(scan.rstrip(scan[-1:])) <= count + SLACK


def _decoded(segments: list[Segment], bands: int, strict: bool) -> Array:
    data = b"".join([START, *map(bytes, segments), END])
    space = {1: "GRAY", 4: "CMYK"}.get(bands, "RGB")
    try:
        samples: Array = simplejpeg.decode_jpeg(data, space, strict=strict)
    except ValueError as error:
        if "subsampling" not in str(error):
            raise
        # TurboJPEG knows only the usual sampling factors.
        samples = pyvips.Image.jpegload_buffer(data, fail_on="warning", memory=True).numpy()
        return samples
    # Adobe's files store ink inverted, and libvips takes every file for one of them.
    return ~samples if bands == 4 else samples
