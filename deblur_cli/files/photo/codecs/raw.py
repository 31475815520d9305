"""Camera RAW, by the extra `raw`: developed to linear light with sRGB primaries."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO

import rawpy

from deblur_cli.files.photo.codecs.tiff import read_metadata
from deblur_cli.files.photo.metadata.colour import LINEAR_SRGB
from deblur_cli.files.photo.model import Header, Stored


@contextmanager
def _opened(stream: BinaryIO) -> Iterator[Any]:
    stream.seek(0)
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(stream)
            yield raw
    except rawpy.LibRawError as error:
        raise ValueError(error) from error


def read_header(stream: BinaryIO) -> Header:
    with _opened(stream) as raw:
        return Header(raw.sizes.width * raw.sizes.height, read_metadata(stream).exif)


def decode(stream: BinaryIO) -> Stored:
    with _opened(stream) as raw:
        developed = raw.postprocess(
            gamma=(1, 1),
            no_auto_bright=True,
            adjust_maximum_thr=0,  # or each shot's brightest pixel would set its exposure
            output_bps=16,
            use_camera_wb=True,
        )
    # The first directory's profile and resolution are those of a preview.
    metadata = replace(read_metadata(stream), icc=b"", resolution=None, colour_code=LINEAR_SRGB)
    return Stored.of(developed, metadata)
