"""The descriptions by which ImageJ and OME keep a TIFF's axes, pixel size and channels."""

import re
from typing import Any

import numpy as np
from PIL.ExifTags import Base

from deblur_cli.files.photo.metadata.tags import ASCII, MAIN, Tags
from deblur_cli.files.photo.model import Metadata

IMAGEJ_TAGS = (50838, 50839)
OME_TYPES = {"float32": "float", "float64": "double"}


def is_measurement(metadata: Metadata) -> bool:
    text = Tags.parse(metadata.exif).text(MAIN, Base.ImageDescription)
    return text.startswith("ImageJ=") or "<OME" in text


def describe(tags: Tags, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Bring an OME description up to date with the samples that are written."""
    text = tags.data(MAIN, Base.ImageDescription)
    if b"<OME" not in text:
        return
    values = {"SizeY": shape[0], "SizeX": shape[1], "Type": OME_TYPES.get(dtype.name, dtype.name)}
    values |= {"SignificantBits": 8 * dtype.itemsize, "Interleaved": str(shape[2] > 1).lower()}
    for name, value in values.items():
        place = rf'(<(?:\w+:)?Pixels\b[^>]*\s{name}=")[^"]*'.encode()
        text = re.sub(place, rf"\g<1>{value}".encode(), text)
    # A description of one file names it, and the result may have another name.
    if len(set(re.findall(rb'FileName="[^"]*"', text))) == 1:
        text = re.sub(rb"<(\w+:)?UUID\b[^>]*>[^<]*</(\w+:)?UUID>", b"", text)
    tags.put(MAIN, Base.ImageDescription, ASCII, text)
