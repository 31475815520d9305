"""JPEG: pixels, and the segments that hold metadata."""

import logging
import re
import struct
from dataclasses import replace
from typing import BinaryIO

import pyvips
from PIL.ExifTags import TAGS

from deblur_cli.files.disk import decoded
from deblur_cli.files.photo.codecs import vips
from deblur_cli.files.photo.codecs.jpeg_scans import Segment, decode_scans, split_segments
from deblur_cli.files.photo.metadata import colour, exif_block, iptc, xmp
from deblur_cli.files.photo.metadata.tags import MAIN, Tags
from deblur_cli.files.photo.model import Header, Metadata, Resolution, Stored, check_one_frame

log = logging.getLogger(__name__)

# Each kind of segment: its marker, and what its payload starts with.
JFIF = 0xE0, b"JFIF\0"
EXIF = 0xE1, b"Exif\0\0"
XMP = 0xE1, b"http://ns.adobe.com/xap/1.0/\0"
EXTENDED_XMP = 0xE1, b"http://ns.adobe.com/xmp/extension/\0"
MULTI_PICTURE = 0xE2, b"MPF\0"
PHOTOSHOP = 0xED, b"Photoshop 3.0\0"
COMMENT = 0xFE, b""
MAX_PAYLOAD = 65_533
PART = 65_400  # of a block that goes over several segments
MULTI_PICTURE_ENTRIES = 0xB002
ATTACHMENTS = {
    "HDR gain map": rb"hdr-gain-map|HDRGainMap|hdrgainmap|iso:ts:21496",
    "motion video": rb"ftyp(?:mp4|iso|qt)",
}


def read_header(stream: BinaryIO) -> Header:
    return vips.header(vips.load(stream, "jpeg"))


def decode(stream: BinaryIO) -> Stored:
    opened = vips.load(stream, "jpeg")
    stream.seek(0)
    segments, trailer = split_segments(stream.read())
    metadata = _metadata(segments, trailer)
    icc = vips.blob(opened, "icc-profile")
    samples = decode_scans(segments, opened.bands)
    if opened.bands == 4:
        image = vips.view(samples).copy(interpretation="cmyk")
        image = vips.cmyk_to_srgb(vips.with_profile(image, icc))
        samples, icc = image.numpy(), vips.blob(image, "icc-profile")
    orientation = exif_block.orientation_of(Tags.parse(metadata.exif))
    return Stored.of(samples, replace(metadata, icc=icc), orientation)


def _metadata(segments: list[Segment], trailer: bytes) -> Metadata:
    def payloads(marker: int, start: bytes) -> list[bytes]:
        matches = (each.payload for each in segments if each.marker == marker)
        return [payload[len(start) :] for payload in matches if payload.startswith(start)]

    exif, packet, density, index = (
        next(iter(payloads(*kind)), b"") for kind in (EXIF, XMP, JFIF, MULTI_PICTURE)
    )
    # Each part has its packet's name, the whole length and its own offset.
    if parts := sorted({part for part in payloads(*EXTENDED_XMP) if part[:32] in packet}):
        packet = xmp.joined(packet, b"".join(part[40:] for part in parts))
    records, resources = iptc.from_resources(b"".join(payloads(*PHOTOSHOP)))
    comment = b"\n".join(payloads(*COMMENT)).strip(b"\0")
    stated = [exif_block.resolution_of(Tags.parse(exif)), _jfif_resolution(density)]
    resolution = max(stated, key=lambda each: min(each.unit, 2) if each else 0)
    return Metadata(
        exif=exif,
        xmp=packet,
        iptc=iptc.bare(records),
        photoshop=resources,
        texts=(("Comment", decoded(comment) or ""),) if comment else (),
        resolution=resolution,
        attachments=_attachments(Tags.parse(index), trailer, packet),
    )


def _jfif_resolution(payload: bytes) -> Resolution | None:
    unit, across, down = struct.unpack_from(">2xBHH", payload.ljust(7, b"\0"))
    is_square = unit == 0 and across == down
    return None if is_square else exif_block.known_resolution(across, down, unit + 1)


def _attachments(index: Tags, trailer: bytes, packet: bytes) -> tuple[str, ...]:
    """CIPA DC-007 classes further pictures as undefined (0), previews (1) or frames (2)."""
    entries = index.data(MAIN, MULTI_PICTURE_ENTRIES)
    whole = entries[16 : len(entries) // 16 * 16] if trailer else b""
    classes = [kind >> 16 & 0xFF for (kind,) in struct.iter_unpack(f"{index.order}I12x", whole)]
    check_one_frame(1 + classes.count(2))
    names = [name for name, mark in ATTACHMENTS.items() if re.search(mark, trailer)]
    if b"photos/1.0/depthmap" in packet:
        names.append("depth map")
    return tuple(names) or (("secondary picture",) if set(classes) - {1} else ())


def encode(image: pyvips.Image, metadata: Metadata, tags: Tags, quality: int = 96) -> bytes:
    image = vips.with_profile(image, colour.profile(metadata, image.bands < 3))
    # libvips keeps colour at full size from a quality of 90.
    data = image.jpegsave_buffer(Q=quality, subsample_mode="auto", optimize_coding=True, keep="icc")
    texts = dict(metadata.texts)
    comment = texts.pop("Comment", "").encode()
    exif_block.put_texts(tags, texts)
    unit, across, down = 0, 1, 1
    if resolution := metadata.resolution:
        if all(value == round(value) and value < 2**16 for value in resolution):
            unit, across, down = resolution.unit - 1, *map(round, resolution[:2])
        else:  # JFIF holds only whole numbers
            exif_block.put_resolution(tags, resolution)
    packet, extended, name = xmp.split(metadata.xmp, MAX_PAYLOAD - len(XMP[1]) - 2)
    blocks = [
        (JFIF, struct.pack(">3B2H2x", 1, 1, unit, across, down)),
        (EXIF, _fitted(tags)),
        (XMP, packet),
        *(
            (EXTENDED_XMP, name + struct.pack(">II", len(extended), at) + part)
            for at, part in _parts(extended)
        ),
        *(
            (PHOTOSHOP, part)
            for _, part in _parts(iptc.as_resources(metadata.iptc, metadata.photoshop))
        ),
        *((COMMENT, part) for _, part in _parts(comment)),
    ]
    head = (bytes(Segment(marker, start + block)) for (marker, start), block in blocks if block)
    return b"".join([data[:2], *head, memoryview(data)[2:]])


def _parts(block: bytes) -> list[tuple[int, bytes]]:
    return [(at, block[at : at + PART]) for at in range(0, len(block), PART)]


def _fitted(tags: Tags) -> bytes:
    """EXIF must fit one segment. The largest entries give way."""
    entries = sorted(
        (len(entry.data), name, code)
        for name, directory in tags.directories.items()
        for code, entry in directory.items()
    )
    dropped = []
    while len(block := tags.block()) > MAX_PAYLOAD - len(EXIF[1]):
        excess = len(block) - MAX_PAYLOAD + len(EXIF[1])
        while excess > 0:
            size, name, code = entries.pop()
            tags.remove(name, code)
            dropped.append(TAGS.get(code, f"tag {code}"))
            excess -= size + 12
    if dropped:
        log.warning("jpeg has no room for EXIF's %s; write PNG to keep it", ", ".join(dropped[:5]))
    return block
