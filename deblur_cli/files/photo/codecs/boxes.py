"""The boxes of AVIF and HEIC files (ISO/IEC 23008-12) that libvips neither reports nor sets."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

from deblur_cli.files.photo.metadata import colour, exif_block
from deblur_cli.files.photo.metadata.tags import Tags
from deblur_cli.files.photo.model import Stored, UnsupportedError

ATTACHMENTS = {
    "HDR gain map": (b"hdrgainmap", b"tmap"),
    "depth map": (b"auxiliary:depth", b"hevc:2015:auxid:2"),
}
Boxes = list[tuple[bytes, bytes]]


def completed(stored: Stored, stream: BinaryIO) -> Stored:
    """With the colour code, premultiplication, resolution and attachments that the file states."""
    top: dict[bytes, bytes] = {}
    has_video = False
    for kind, body in _read(stream, wanted=b"meta"):
        # A phone puts its video in a box, or appends it as a second file.
        if has_video := kind == b"mpvd" or (kind == b"ftyp" and kind in top):
            break
        top[kind] = body
    if b"moov" in top:
        raise UnsupportedError("is a sequence of frames; save each as a file of its own")
    meta = dict(_parse(top[b"meta"][4:]))
    properties = dict(_parse(meta[b"iprp"]))
    listed = _parse(properties[b"ipco"])
    own = dict(_associations(properties[b"ipma"])).get(int.from_bytes(meta[b"pitm"][4:]), [])
    colours = [
        [body for kind, body in boxes if kind == b"colr"]
        for boxes in ([listed[index - 1] for index in own if 0 < index <= len(listed)], listed)
    ]
    # A grid may leave the colour to its tiles.
    codes = [
        struct.unpack_from(">4xHH", body)
        for body in colours[0] or colours[1]
        if body[:4] == b"nclx"
    ]
    code = next(
        (each for each in codes if each not in colour.PLAIN_CODES and max(each) < 256), None
    )

    stated = meta.get(b"iinf", b"") + b"".join(body for kind, body in listed if kind == b"auxC")
    names = [name for name, marks in ATTACHMENTS.items() if any(mark in stated for mark in marks)]
    metadata = replace(
        stored.metadata,
        resolution=exif_block.resolution_of(Tags.parse(stored.metadata.exif)),
        colour_code=code if colour.is_hdr(code) or not stored.metadata.icc else None,
        attachments=(*names, *(["motion video"] if has_video else [])),
    )
    is_premultiplied = b"prem" in dict(_parse(meta.get(b"iref", b"")[4:]))
    return replace(stored, metadata=metadata, is_premultiplied=is_premultiplied)


def rewritten(data: bytes, exif: bytes, code: tuple[int, int] | None) -> bytes:
    """A file from libheif with `exif` in place of its own EXIF item, and with a colour code."""
    top = dict(_parse(data))
    meta = dict(_parse(top[b"meta"][4:]))
    if code:
        meta[b"iprp"] = _with_code(meta[b"iprp"], int.from_bytes(meta[b"pitm"][4:]), code)
    # libheif locates each item by 32-bit numbers: a base, and one extent that starts there.
    location = struct.Struct(">HHIHII")
    items = {
        item: data[base + offset : base + offset + length]
        for item, _, base, _, offset, length in location.iter_unpack(meta[b"iloc"][8:])
    }
    for _, entry in _parse(meta[b"iinf"][6:]):
        if entry[8:12] == b"Exif":
            items[int.from_bytes(entry[4:6])] = bytes(4) + exif  # nothing precedes its header

    def head() -> bytes:
        return _join([(b"ftyp", top[b"ftyp"]), (b"meta", bytes(4) + _join(list(meta.items())))])

    at, meta[b"iloc"] = len(head()) + 8, meta[b"iloc"][:8]
    for item, content in items.items():
        meta[b"iloc"] += location.pack(item, 0, at, 1, 0, len(content))
        at += len(content)
    return head() + _join([(b"mdat", b"".join(items.values()))])


def _with_code(iprp: bytes, primary: int, code: tuple[int, int]) -> bytes:
    properties = dict(_parse(iprp))
    # libheif codes the pixels with BT.601's matrix (6), at full range.
    listed = [
        *_parse(properties[b"ipco"]),
        (b"colr", struct.pack(">4s3HB", b"nclx", *code, 6, 0x80)),
    ]
    ipma = bytearray(properties[b"ipma"])
    at = 8
    while int.from_bytes(ipma[at : at + 2]) != primary:
        at += 3 + ipma[at + 2]
    ipma[at + 2] += 1
    ipma.insert(at + 3, len(listed))
    return _join([(b"ipco", _join(listed)), (b"ipma", bytes(ipma))])


def _associations(ipma: bytes) -> Iterator[tuple[int, list[int]]]:
    """Each item, with the places of its properties, counted from 1."""
    stream = BytesIO(ipma[8:])
    item_size, index_size = 4 if ipma[0] else 2, 2 if ipma[3] & 1 else 1
    while head := stream.read(item_size + 1):
        indices = (int.from_bytes(stream.read(index_size)) for _ in range(head[-1]))
        # The top bit marks a property as essential.
        yield int.from_bytes(head[:-1]), [index % 2 ** (8 * index_size - 1) for index in indices]


def _read(stream: BinaryIO, wanted: bytes | None = None) -> Iterator[tuple[bytes, bytes]]:
    end, at = stream.seek(0, 2), 0
    while at + 8 <= end:
        stream.seek(at)
        size, kind = struct.unpack(">I4s", stream.read(8))
        size = int.from_bytes(stream.read(8)) if size == 1 else size or end - at
        at = min(end, max(at + size, stream.tell()))
        yield kind, stream.read(at - stream.tell()) if wanted in (kind, None) else b""


def _parse(data: bytes) -> Boxes:
    return list(_read(BytesIO(data)))


def _join(boxes: Boxes) -> bytes:
    return b"".join(struct.pack(">I4s", len(body) + 8, kind) + body for kind, body in boxes)
