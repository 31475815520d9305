"""AVIF, by libvips. The container's own turns are applied, and EXIF's orientation has no say."""

from typing import BinaryIO

import pyvips

from deblur_cli.files.photo.codecs import boxes, vips
from deblur_cli.files.photo.metadata import colour
from deblur_cli.files.photo.metadata.tags import Tags
from deblur_cli.files.photo.model import Header, Metadata, Stored, check_one_frame


def read_header(stream: BinaryIO) -> Header:
    return vips.header(vips.load(stream, "heif"))


def decode(stream: BinaryIO) -> Stored:
    image = vips.load(stream, "heif")
    check_one_frame(image.get_n_pages())
    icc, exif, xmp = (vips.blob(image, name) for name in ("icc-profile", "exif", "xmp"))
    return boxes.completed(Stored.of(image.numpy(), Metadata(icc, exif, xmp)), stream)


def encode(image: pyvips.Image, metadata: Metadata, tags: Tags, quality: int = 92) -> bytes:
    code, exif = metadata.colour_code, tags.block()
    image = vips.with_profile(
        image, metadata.icc if code else colour.profile(metadata, image.bands < 3)
    )
    if metadata.xmp:
        image.set_type(pyvips.GValue.blob_type, "xmp-data", metadata.xmp)
    kept = "icc,xmp,exif" if exif else "icc,xmp"
    data: bytes = image.heifsave_buffer(
        compression="av1", Q=quality, subsample_mode="off", effort=1, keep=kept
    )
    return boxes.rewritten(data, exif, code) if exif or code else data
