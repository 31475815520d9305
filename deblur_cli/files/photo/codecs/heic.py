"""HEIC, by the extra `heic`."""

from io import BytesIO
from typing import BinaryIO

import numpy as np
import pillow_heif
import pyvips

from deblur_cli.files.photo.codecs import boxes
from deblur_cli.files.photo.metadata import colour
from deblur_cli.files.photo.metadata.tags import Tags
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


def encode(image: pyvips.Image, metadata: Metadata, tags: Tags, quality: int = 75) -> bytes:
    samples, code = image.numpy(), metadata.colour_code
    mode = ("L", "LA", "RGB", "RGBA")[image.bands - 1] + ";16" * (samples.itemsize == 2)
    heif = pillow_heif.from_bytes(mode, (image.width, image.height), samples.tobytes())
    icc = metadata.icc if code else colour.profile(metadata, image.bands < 3)
    heif.info.update({"icc_profile": icc} if icc else {}, xmp=metadata.xmp or None)
    file, exif = BytesIO(), tags.block()
    stated = {"color_primaries": code[0], "transfer_characteristics": code[1]} if code else {}
    heif.save(
        file,
        quality=quality,
        exif=(exif and b"Exif\0\0" + exif) or None,
        enc_params={"preset": "fast"},
        **stated,
    )
    return file.getvalue()
