"""The depth in which a result is stored."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from deblur_cli.files.photo.formats import Format
from deblur_cli.files.photo.metadata import colour
from deblur_cli.files.photo.model import Photo, white_of

log = logging.getLogger(__name__)

DEPTHS: dict[str, np.dtype[Any]] = {
    "8": np.dtype(np.uint8),
    "16": np.dtype(np.uint16),
    "float": np.dtype(np.float32),
}
# Floats that reach higher are counts, not light with white at 1.
MOST_OVERSHOOT = 100


def in_depth(photos: list[Photo], form: Format, depth: str | None) -> list[Photo]:
    """As asked; else the input's, or float where that would lose measured light."""
    exceeds = any(map(_exceeds_range, photos))
    if exceeds and not depth and form.name == "tiff":
        log.warning(
            "restored light exceeds the range of %s, so it is written as float", photos[0].dtype
        )
        depth = "float"
    elif exceeds and depth != "float" and form.max_bits > 8:
        log.warning("restored light beyond the range is clipped; a float TIFF keeps it")
    return [_with_type(photo, DEPTHS[depth]) for photo in photos] if depth else photos


def _exceeds_range(photo: Photo) -> bool:
    if not photo.is_linear or photo.dtype.kind == "f":
        return False
    planes = (photo.pixels, photo.extra_channels)
    return any(p is not None and p.max() > 1 + 0.5 / white_of(photo.dtype) for p in planes)


def _with_type(photo: Photo, dtype: np.dtype[Any]) -> Photo:
    """Counts stay counts. A picture whose file states its curve has white at 1."""
    if colour.states_curve(photo.metadata) or dtype.itemsize == 1:
        return replace(photo, dtype=dtype)
    if not photo.is_linear:  # a bare float would be taken for linear light
        metadata = photo.metadata
        if dtype.kind == "f":
            metadata = replace(metadata, icc=colour.profile(metadata, photo.pixels.ndim == 2, True))
        return replace(photo, dtype=dtype, metadata=metadata)
    is_counts = photo.dtype.kind != "f" or np.nanmax(photo.pixels) > MOST_OVERSHOOT
    scale = np.float32(white_of(photo.dtype) / white_of(dtype) if is_counts else 1)
    extra = None if photo.extra_channels is None else photo.extra_channels * scale
    return replace(photo, dtype=dtype, pixels=photo.pixels * scale, extra_channels=extra)
