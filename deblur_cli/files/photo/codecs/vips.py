"""What the formats share of libvips."""

from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

import numpy as np
import pyvips

from deblur_cli.core.arrays import Array
from deblur_cli.files.photo.model import Header, Stored

# The cache would keep whole decoded pictures alive.
pyvips.cache_set_max(0)

TYPES = {
    "u1": "uchar", "i1": "char", "u2": "ushort", "i2": "short",
    "u4": "uint", "i4": "int", "f4": "float", "f8": "double",
}  # fmt: skip


def load(stream: BinaryIO, loader: str, **options: int | str) -> pyvips.Image:
    """Pixels are decoded when first used. The loader is named, as Ultra HDR would get another."""
    stream.seek(0)
    # By name, libvips would take "[1]" for options.
    if isinstance(stream, BytesIO):
        source = pyvips.Source.new_from_memory(stream.getvalue())
    else:
        source = pyvips.Source.new_from_descriptor(stream.fileno())
    operation = getattr(pyvips.Image, f"{loader}load_source")
    return operation(source, **{"fail_on": "error", "memory": True, **options})


def blob(image: pyvips.Image, name: str) -> bytes:
    return bytes(image.get(f"{name}-data")) if image.get_typeof(f"{name}-data") else b""


def header(image: pyvips.Image) -> Header:
    return Header(image.width * image.height, blob(image, "exif"))


def view(samples: Array) -> pyvips.Image:
    """Shares the array's memory where it can."""
    samples = np.ascontiguousarray(np.atleast_3d(samples))
    height, width, bands = samples.shape
    kind = TYPES[samples.dtype.str[1:]]
    return pyvips.Image.new_from_memory(samples.data, width, height, bands, kind)


def with_profile(image: pyvips.Image, icc: bytes) -> pyvips.Image:
    image = image.copy()
    if icc:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", icc)
    return image


def cmyk_to_srgb(image: pyvips.Image) -> pyvips.Image:
    depth = 16 if image.format == "ushort" else 8
    return image.icc_transform("srgb", embedded=True, input_profile="cmyk", depth=depth)


def upright(stored: Stored) -> Stored:
    if stored.orientation == 1:
        return stored
    image = view(stored.samples).copy()
    image.set_type(pyvips.GValue.gint_type, "orientation", stored.orientation)
    metadata = stored.metadata
    if stored.orientation > 4 and (old := metadata.resolution):
        metadata = replace(metadata, resolution=old._replace(across=old.down, down=old.across))
    samples = np.atleast_3d(image.autorot().numpy())
    return replace(stored, samples=samples, metadata=metadata, orientation=1)
