"""The PNG chunks that describe colour without a profile. libvips drops them."""

import os
import struct
from typing import BinaryIO

COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"cICP")
HEADER_END = 33  # the signature and IHDR


def read_colour_chunks(stream: BinaryIO) -> bytes:
    """Call on a file that has been decoded, and so is known to be whole."""
    stream.seek(HEADER_END)
    chunks = b""
    while (head := stream.read(8))[4:] not in (b"IDAT", b""):
        rest = struct.unpack(">I", head[:4])[0] + 4  # the data and its checksum
        if head[4:] in COLOUR_CHUNKS:
            chunks += head + stream.read(rest)
        else:
            stream.seek(rest, os.SEEK_CUR)
    return chunks


def with_chunks(png: bytes, chunks: bytes) -> bytes:
    return b"".join([png[:HEADER_END], chunks, memoryview(png)[HEADER_END:]]) if chunks else png
