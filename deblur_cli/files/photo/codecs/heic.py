"""HEIC, by the extra `heic`."""

from typing import BinaryIO

import numpy as np
import pillow_heif
import pyvips

from deblur_cli.files.photo.codecs import boxes
from deblur_cli.files.photo.model import Header, Metadata, Stored, check_one_frame


def read_header(stream: BinaryIO) -> Header:
    stream.seek(0)
    heif = pillow_heif.open_heif(stream)
    return Header(heif.size[0] * heif.size[1], heif.info.get("exif") or b"")


def decode(stream: BinaryIO) -> Stored:
    stream.seek(0)
    pillow_heif.options.DECODE_THREADS = pyvips.concurrency_get()
    heif = pillow_heif.open_heif(stream, convert_hdr_to_8bit=False)
    check_one_frame(len(heif))
    icc, exif, xmp = (heif.info.get(name) or b"" for name in ("icc_profile", "exif", "xmp"))
    return boxes.completed(Stored.of(np.array(heif), Metadata(icc, exif, xmp)), stream)
