"""PNG: pixels by libvips, and the chunks that it drops or rewrites."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

import pyvips

from deblur_cli.files.disk import decoded
from deblur_cli.files.photo.codecs import vips
from deblur_cli.files.photo.metadata import colour, exif_block, iptc
from deblur_cli.files.photo.metadata.tags import Tags
from deblur_cli.files.photo.model import (
    Header,
    Metadata,
    Resolution,
    Stored,
    UnsupportedError,
    check_one_frame,
)

SIGNATURE = b"\x89PNG\r\n\x1a\n"
PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"iCCP", b"IDAT", b"IEND")
COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"mDCV", b"cLLI")
TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
XMP = "XML:com.adobe.xmp"
RAW_PROFILE = "Raw profile type "  # ImageMagick's hexadecimal form, the only one for IPTC
MAX_TEXT_BYTES = 2**27
UNITS_PER_METRE = {2: 1 / 0.0254, 3: 100}


def read_header(stream: BinaryIO) -> Header:
    chunks = dict(_chunks(stream, (b"IHDR", b"eXIf")))
    width, height = struct.unpack_from(">II", chunks.get(b"IHDR", b""))
    return Header(width * height, chunks.get(b"eXIf") or _metadata(stream).exif)


def decode(stream: BinaryIO) -> Stored:
    for _, animation in _chunks(stream, (b"acTL",)):
        frames = [kind for kind, _ in _chunks(stream, (b"fcTL", b"IDAT"))]
        # The still picture counts apart if it is not the animation's first frame.
        check_one_frame(int.from_bytes(animation[:4]) + (frames[:1] == [b"IDAT"]))
    # Without the text, on which libvips sets limits that Photoshop's files pass.
    bare = BytesIO()
    bare.write(SIGNATURE)
    for _, start, size in _places(stream, PIXEL_CHUNKS):
        stream.seek(start - 8)
        bare.write(stream.read(size + 12))
    image = vips.load(bare, "png")
    metadata = _metadata(stream, vips.blob(image, "icc-profile"))
    return Stored.of(image.numpy(), metadata, exif_block.orientation_of(Tags.parse(metadata.exif)))


def _places(stream: BinaryIO, kinds: tuple[bytes, ...]) -> Iterator[tuple[bytes, int, int]]:
    end, at, kind = stream.seek(0, 2), len(SIGNATURE), b""
    while kind != b"IEND" and at + 8 <= end:
        stream.seek(at)
        size, kind = struct.unpack(">I4s", stream.read(8))
        if kind in kinds:
            yield kind, at + 8, min(size, end - at)
        at += size + 12


def _chunks(stream: BinaryIO, kinds: tuple[bytes, ...]) -> Iterator[tuple[bytes, bytes]]:
    for kind, _, size in _places(stream, kinds):
        yield kind, stream.read(size)


def _metadata(stream: BinaryIO, icc: bytes = b"") -> Metadata:
    chunks = dict(_chunks(stream, (b"eXIf", b"pHYs", b"cICP", *COLOUR_CHUNKS)))
    texts = dict(_texts(stream))
    profiles = {}
    for keyword in [keyword for keyword in texts if keyword.startswith(RAW_PROFILE)]:
        digits = b"".join(texts.pop(keyword).split()[2:])  # after the name and the length
        with suppress(ValueError):
            profiles[keyword.removeprefix(RAW_PROFILE).lower()] = bytes.fromhex(digits.decode())
    exif = chunks.get(b"eXIf") or profiles.get("exif") or profiles.get("app1", b"")
    records, resources = iptc.from_resources(profiles.get("8bim") or profiles.get("iptc", b""))
    packet = texts.pop(XMP, b"") or profiles.get("xmp", b"")
    code = chunks.get(b"cICP", b"")
    return Metadata(
        icc,
        exif,
        packet,
        iptc.bare(profiles.get("iptc") or records),
        resources,
        # ImageMagick also spells out the old file's EXIF and dates as text.
        tuple(
            (keyword, decoded(text) or "")
            for keyword, text in texts.items()
            if not keyword.startswith(("exif:", "date:"))
        ),
        _resolution(chunks.get(b"pHYs", b""), exif_block.resolution_of(Tags.parse(exif))),
        (code[0], code[1]) if len(code) == 4 else None,
        tuple((kind, chunks[kind]) for kind in COLOUR_CHUNKS if kind in chunks),
    )


def _texts(stream: BinaryIO) -> Iterator[tuple[str, bytes]]:
    room = MAX_TEXT_BYTES
    for kind, data in _chunks(stream, TEXT_CHUNKS):
        keyword, _, text = data.partition(b"\0")
        is_packed = kind == b"zTXt" or (kind == b"iTXt" and text[:1] == b"\1")
        if kind != b"tEXt":  # past the method, and any language and translated keyword
            text = text[1:] if kind == b"zTXt" else text[2:].split(b"\0", 2)[-1]
        with suppress(zlib.error):
            text = zlib.decompressobj().decompress(text, room + 1) if is_packed else text
            if (room := room - len(text)) < 0:
                raise UnsupportedError(f"holds over {MAX_TEXT_BYTES >> 20} MB of text")
            yield keyword.decode("latin-1"), text


def _density(resolution: Resolution | None) -> bytes:
    """The pHYs chunk, which holds only whole numbers."""
    if not resolution:
        return b""
    density = [value * UNITS_PER_METRE.get(resolution.unit, 1) for value in resolution[:2]]
    fits = min(density) >= 1 and max(density) < 2**31
    return struct.pack(">IIB", *map(round, density), resolution.unit > 1) if fits else b""


def _resolution(data: bytes, in_exif: Resolution | None) -> Resolution | None:
    if not data or data == _density(in_exif):  # EXIF is the more exact
        return in_exif
    across, down, in_metres = struct.unpack_from(">IIB", data.ljust(9, b"\0"))
    if not in_metres:  # only the pixels' aspect ratio
        return None if across == down else exif_block.known_resolution(across, down, 1)
    # Whole pixels per metre only come near to the usual whole pixels per inch.
    per_inch = [round(value * 0.0254) for value in (across, down)]
    if max(abs(per_inch[0] / 0.0254 - across), abs(per_inch[1] / 0.0254 - down)) < 1:
        return exif_block.known_resolution(per_inch[0], per_inch[1], 2)
    return exif_block.known_resolution(across / 100, down / 100, 3)


def encode(image: pyvips.Image, metadata: Metadata, tags: Tags) -> bytes:
    # Gamma and primaries are carried as they are. Few viewers know the code, so it gets a profile.
    is_stated = metadata.png_colour and not metadata.colour_code
    icc = metadata.icc if is_stated else colour.profile(metadata, image.bands < 3)
    data = vips.with_profile(image, icc).pngsave_buffer(compression=2, filter="avg", keep="icc")
    chunks = [(kind, body) for kind, body in metadata.png_colour if not (icc and kind == b"sRGB")]
    if metadata.colour_code:
        chunks.append((b"cICP", bytes([*metadata.colour_code, 0, 1])))  # RGB, full range
    if density := _density(metadata.resolution):
        chunks.append((b"pHYs", density))
    if _resolution(density, None) != metadata.resolution:
        exif_block.put_resolution(tags, metadata.resolution)
    if exif := tags.block():
        chunks.append((b"eXIf", exif))
    texts = {keyword: text.encode() for keyword, text in metadata.texts} | {XMP: metadata.xmp}
    for keyword, text in texts.items():
        if text:
            chunks.append((b"iTXt", keyword.encode("latin-1") + bytes(5) + text))
    if resources := iptc.as_resources(metadata.iptc, metadata.photoshop):
        lines = resources.hex("\n", -36)
        profile = f"{RAW_PROFILE}iptc\0\nIPTC profile\n{len(resources):8}\n{lines}\n"
        chunks.append((b"tEXt", profile.encode()))

    first, *rest = (
        memoryview(data)[start - 8 : start + size + 4]
        for _, start, size in _places(BytesIO(data), PIXEL_CHUNKS)
    )
    added = (
        struct.pack(">I4s", len(body), kind) + body + zlib.crc32(kind + body).to_bytes(4)
        for kind, body in chunks
    )
    return b"".join([SIGNATURE, first, *added, *rest])
