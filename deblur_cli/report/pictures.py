"""The pictures of a report, as data URLs: smaller ones, the more of them a page holds."""

from base64 import b64encode
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from deblur_cli.analysis.levels import Levels
from deblur_cli.core.arrays import Array, shrunk
from deblur_cli.core.tiling import Window
from deblur_cli.files.photo.encode import encode_photo
from deblur_cli.files.photo.formats import FORMATS
from deblur_cli.files.photo.metadata import colour
from deblur_cli.files.photo.model import Metadata, Photo
from deblur_cli.report.outcome import Pictures
from deblur_cli.report.plots import png

THUMBNAIL_SIDE = 200
KERNEL_SIDE = 256


class Detail(NamedTuple):
    overview_side: int
    crop_side: int
    crops: int
    quality: int | None  # of JPEG; with none, crops are lossless


# By the most pictures that each serves, so that a page stays under about 60 MB up to 1,000.
DETAILS = {40: Detail(1100, 256, 2, None), 200: Detail(800, 256, 2, 85)}
LEAST_DETAIL = Detail(400, 176, 1, 75)


def data_url(data: bytes, format_name: str) -> str:
    return f"data:image/{format_name};base64,{b64encode(data).decode()}"


def compare_photos(
    before: Photo,
    after: Photo | None,
    count: int,
    kernel: Array | None = None,
    with_crops: bool = True,
) -> Pictures:
    """The whole frame, the crops that differ most, and a picture (0 to 1) of the kernel, for a page
    of `count` pictures."""
    detail = next((detail for most, detail in DETAILS.items() if count <= most), LEAST_DETAIL)
    photos = [photo.with_pixels(photo.visible) for photo in (before, after) if photo]
    # Both are shown on the first one's scale.
    levels = Levels() if colour.states_curve(before.metadata) else Levels.of(photos[0].pixels)

    def urls(parts: list[Array], form: str, quality: int | None) -> tuple[str, str]:
        shown = (
            _encoded(p, levels.normalise(part), form, quality)
            for p, part in zip(photos, parts, strict=True)
        )
        return next(shown), next(shown, "")

    whole = [shrunk(photo.pixels, detail.overview_side) for photo in photos]
    views = [("Whole picture", *urls(whole, "jpeg", detail.quality))]
    if after and with_crops:
        for window in _most_changed(photos[0].pixels, photos[1].pixels, detail):
            caption = f"Full size, from x {window[1].start}, y {window[0].start}"
            crops = [photo.pixels[window] for photo in photos]
            views.append((caption, *urls(crops, "jpeg" if detail.quality else "png", 90)))
    thumbnail = _encoded(
        photos[-1], levels.normalise(shrunk(whole[-1], THUMBNAIL_SIDE)), "jpeg", 75
    )
    return Pictures(thumbnail, views, kernel_pictures({} if kernel is None else {"Kernel": kernel}))


def kernel_pictures(kernels: Mapping[str, Array]) -> dict[str, str]:
    small = {name: shrunk(kernel, KERNEL_SIDE) for name, kernel in kernels.items()}
    return {name: data_url(png(np.float32(1 / k.max()) * k), "png") for name, k in small.items()}


def _encoded(photo: Photo, pixels: Array, form: str, quality: int | None) -> str:
    # The profile is kept so that colours are right. EXIF is not: pages get shared.
    metadata = Metadata(icc=photo.metadata.icc)
    if photo.is_linear:
        pixels, metadata = colour.for_srgb_curve(pixels, metadata)
    return data_url(encode_photo(Photo(pixels, metadata=metadata), FORMATS[form], quality), form)


def _most_changed(before: Array, after: Array, detail: Detail) -> list[Window]:
    side = detail.crop_side

    def starts(length: int) -> list[int]:
        """Each crop lies in the middle of an equal share of the axis."""
        count = max(1, length // side)
        return [max(0, round((i + 0.5) * length / count) - side // 2) for i in range(count)]

    windows = [
        np.s_[y : y + side, x : x + side] for y, x in product(*map(starts, before.shape[:2]))
    ]
    return sorted(windows, key=lambda w: -cv2.norm(before[w], after[w]))[: detail.crops]
