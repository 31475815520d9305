"""WebP: pixels by libvips, and the chunks of the extended format."""

import struct
from typing import BinaryIO

import pyvips

from deblur_cli.files.photo.codecs import vips
from deblur_cli.files.photo.metadata import colour, exif_block
from deblur_cli.files.photo.metadata.tags import Tags
from deblur_cli.files.photo.model import Header, Metadata, Stored, check_one_frame

FLAGS = {b"ICCP": 0x20, b"EXIF": 0x08, b"XMP ": 0x04}
ALPHA_FLAG = 0x10


def read_header(stream: BinaryIO) -> Header:
    return vips.header(vips.load(stream, "webp"))


def decode(stream: BinaryIO) -> Stored:
    image = vips.load(stream, "webp")
    check_one_frame(image.get_n_pages())
    icc, exif, xmp = (vips.blob(image, name) for name in ("icc-profile", "exif", "xmp"))
    tags = Tags.parse(exif)
    metadata = Metadata(icc, exif, xmp, resolution=exif_block.resolution_of(tags))
    return Stored.of(image.numpy(), metadata, exif_block.orientation_of(tags))


def encode(
    image: pyvips.Image, metadata: Metadata, tags: Tags, quality: int | None = None
) -> bytes:
    """Lossless, unless a `quality` is given."""
    options = {"Q": quality} if quality else {"lossless": True, "exact": True, "effort": 1, "Q": 25}
    simple: bytes = image.webpsave_buffer(**options, keep="none")
    icc = colour.profile(metadata, is_grey=False)
    # WebP is always RGB, which a grey profile does not describe.
    blocks = {
        b"ICCP": icc if icc[16:20] == b"RGB " else b"",
        b"EXIF": tags.block(),
        b"XMP ": metadata.xmp,
    }
    if not any(blocks.values()):
        return simple
    flags = sum(FLAGS[kind] for kind, body in blocks.items() if body)
    flags |= simple[24] & ALPHA_FLAG  # the lossless bitstream has the same bit
    size = b"".join((side - 1).to_bytes(3, "little") for side in (image.width, image.height))
    profile, *others = (_chunk(kind, body) if body else b"" for kind, body in blocks.items())
    header = _chunk(b"VP8X", struct.pack("<I", flags) + size)
    return _chunk(b"RIFF", b"".join([b"WEBP", header, profile, memoryview(simple)[12:], *others]))


def _chunk(kind: bytes, body: bytes) -> bytes:
    return b"".join([struct.pack("<4sI", kind, len(body)), body, bytes(len(body) % 2)])
