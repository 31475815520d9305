"""One self-contained HTML page of before/after sliders, crops, kernels and figures."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from itertools import product
from string import Template

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, resize
from deblur_cli.files.photo.encode import encode_photo
from deblur_cli.files.photo.formats import FORMATS
from deblur_cli.files.photo.model import Metadata, Photo
from deblur_cli.report.plots import png
from deblur_cli.report.scores import format_figure, printable

OVERVIEW_SIDE = 1100
CROP_SIDE = 256
CROP_COUNT = 2


@dataclass(frozen=True)
class Comparison:
    """Two encoded pictures of one view."""

    caption: str
    before: str
    after: str


@dataclass(frozen=True)
class Pictures:
    """Small and already encoded, so that workers can send them and a batch can keep them all."""

    views: Sequence[Comparison] = ()  # the whole frame, then crops at full size
    kernels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    name: str
    figures: Mapping[str, object]
    pictures: Pictures | None = None
    problem: str = ""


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
    overviews = (_encoded(p, resize(p.pixels, small), "jpeg") for p in (before, after))
    views = [Comparison("Whole picture", *overviews)]
    for window in _most_changed(before.pixels, after.pixels):
        crops = (_encoded(p, p.pixels[window], "png") for p in (before, after))
        views.append(
            Comparison(f"Full size, from x {window[1].start}, y {window[0].start}", *crops)
        )
    return Pictures(views, {} if kernel is None else kernel_pictures({"Kernel": kernel}).kernels)


def kernel_pictures(kernels: Mapping[str, Array]) -> Pictures:
    shown = {name: png(np.float32(1 / k.max()) * k) for name, k in kernels.items()}
    return Pictures(kernels={name: _data_url(data, "png") for name, data in shown.items()})


def _text(value: object) -> str:
    return escape(printable(str(value)))


def _slider(view: Comparison, labels: tuple[str, str]) -> str:
    left, right = map(_text, labels)
    return (
        f'<figure><div class="slider"><img src="{view.after}" alt="{right}">'
        f'<img class="before" src="{view.before}" alt="{left}">'
        f'<span class="left">{left}</span><span class="right">{right}</span>'
        f'<input type="range" step="0.1" aria-label="Divide {left} from {right}"></div>'
        f"<figcaption>{_text(view.caption)}</figcaption></figure>"
    )


def _section(index: int, entry: Entry, labels: tuple[str, str]) -> str:
    pictures = entry.pictures or Pictures()
    sliders = [_slider(view, labels) for view in pictures.views]
    kernels = [
        f'<figure><img class="kernel" src="{url}" alt="{_text(name)}">'
        f"<figcaption>{_text(name)}</figcaption></figure>"
        for name, url in pictures.kernels.items()
    ]
    problem = f'<p class="problem">{_text(entry.problem)}</p>' if entry.problem else ""
    return (
        f'<section id="p{index}"><h2>{_text(entry.name)}</h2>{problem}{"".join(sliders[:1])}'
        f'<div class="details">{"".join(sliders[1:] + kernels)}</div></section>'
    )


def _table(entries: Sequence[Entry]) -> str:
    keys = list(dict.fromkeys(key for entry in entries for key in entry.figures))
    rows = ["<tr><th>name</th>" + "".join(f"<th>{_text(key)}</th>" for key in keys) + "</tr>"]
    for index, entry in enumerate(entries):
        cells = "".join(f"<td>{_text(format_figure(k, entry.figures.get(k)))}</td>" for k in keys)
        link = f'<a href="#p{index}">{_text(entry.name)}</a>'
        rows.append(f'<tr class="{"problem" * bool(entry.problem)}"><td>{link}</td>{cells}</tr>')
    return "\n".join(rows)


def render_page(
    title: str,
    entries: Sequence[Entry],
    notes: Sequence[str] = (),
    labels: tuple[str, str] = ("Before", "After"),
) -> bytes:
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.substitute(
        title=_text(title),
        notes="".join(f"<p>{_text(note)}</p>" for note in notes),
        table=_table(entries),
        sections="\n".join(_section(i, entry, labels) for i, entry in enumerate(entries)),
    ).encode()
