"""One self-contained HTML page of before/after sliders, crops, kernels and figures."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from itertools import product

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, resize
from deblur_cli.files.photo.encode import encode_photo
from deblur_cli.files.photo.formats import FORMATS
from deblur_cli.files.photo.model import Metadata, Photo
from deblur_cli.report.logs import printable
from deblur_cli.report.outcome import Outcome, Pictures
from deblur_cli.report.plots import png
from deblur_cli.report.scores import format_figure, notes

OVERVIEW_SIDE = 1100
CROP_SIDE = 256
CROP_COUNT = 2


def _data_url(data: bytes, format_name: str) -> str:
    return f"data:image/{format_name};base64,{b64encode(data).decode()}"


def _encoded(photo: Photo, pixels: Array, format_name: str) -> str:
    # The profile is kept so that colours are right. EXIF is not: pages get shared.
    profile = Metadata(icc=photo.metadata.icc)
    shown = Photo(pixels, metadata=profile, is_linear=photo.is_linear)
    return _data_url(encode_photo(shown, FORMATS[format_name]), format_name)


def _crop_starts(length: int) -> list[int]:
    """Each crop lies in the middle of an equal share of the axis."""
    count = max(1, length // CROP_SIDE)
    return [max(0, round((i + 0.5) * length / count) - CROP_SIDE // 2) for i in range(count)]


def _most_changed(before: Array, after: Array) -> list[tuple[slice, slice]]:
    starts = (_crop_starts(length) for length in before.shape[:2])
    windows = [np.s_[y : y + CROP_SIDE, x : x + CROP_SIDE] for y, x in product(*starts)]
    return sorted(windows, key=lambda w: -cv2.norm(before[w], after[w]))[:CROP_COUNT]


def compare_photos(before: Photo, after: Photo, kernel: Array | None = None) -> Pictures:
    """The whole frame, the crops that differ most, and a picture (0 to 1) of the kernel."""
    shape = before.pixels.shape[:2]
    scale = min(1, OVERVIEW_SIDE / max(shape))
    small = tuple(max(1, round(side * scale)) for side in shape)
    whole = [_encoded(p, resize(p.pixels, small), "jpeg") for p in (before, after)]
    views = [("Whole picture", whole[0], whole[1])]
    for window in _most_changed(before.pixels, after.pixels):
        left, right = (_encoded(p, p.pixels[window], "png") for p in (before, after))
        views.append((f"Full size, from x {window[1].start}, y {window[0].start}", left, right))
    return Pictures(views, kernel_pictures({} if kernel is None else {"Kernel": kernel}))


def kernel_pictures(kernels: Mapping[str, Array]) -> dict[str, str]:
    return {name: _data_url(png(np.float32(1 / k.max()) * k), "png") for name, k in kernels.items()}


def render_page(title: str, outcomes: Sequence[Outcome], **texts: Sequence[str]) -> bytes:
    """`texts` may hold the `notes` above the table, and the two `labels` of the sliders."""
    from jinja2 import Environment, PackageLoader

    loader = PackageLoader("deblur_cli", "report")
    pages = Environment(loader=loader, autoescape=True)
    pages.filters["printable"] = printable
    keys = list(dict.fromkeys(key for outcome in outcomes for key in outcome.facts))
    page = pages.get_template("page.html", globals={"format_figure": format_figure})
    return page.render(title=title, outcomes=outcomes, keys=keys, **texts).encode()


def scores_page(scores: Sequence[Outcome]) -> bytes:
    return render_page("deblur eval", scores, notes=notes(scores), labels=("Result", "Reference"))
