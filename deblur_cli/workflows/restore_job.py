"""One picture from its file, through an engine, to its encoded results."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from deblur_cli.batch.plan import Job, Request
from deblur_cli.batch.preview import preview_span
from deblur_cli.core.arrays import Array
from deblur_cli.core.progress import Progress
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.core.tiling import Window
from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import PIPE, FileError, read_bytes
from deblur_cli.files.kernel.saved import SavedBlur, blur_picture, encode_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.encode import check_fits, encode_photo
from deblur_cli.files.photo.formats import FORMATS, output_format
from deblur_cli.files.photo.model import Photo
from deblur_cli.report.outcome import Outcome, Pictures


@dataclass(frozen=True)
class Shot:
    """A photograph as an engine needs it. A preview is a `window` of the whole `frame`."""

    photo: Photo  # linear pixels have been given the sRGB curve, which the priors expect
    frame: tuple[int, ...]
    window: Window | None

    @classmethod
    def of(cls, photo: Photo, window: Window | None = None) -> Self:
        part = photo.cropped(window) if window else photo
        part = part.with_pixels(to_encoded(part.pixels)) if part.is_linear else part
        return cls(part, photo.pixels.shape[:2], window)


@dataclass(frozen=True)
class Restored:
    image: Array
    status: str = "deblurred"
    facts: dict[str, Any] = field(default_factory=dict)  # for --json and the report
    blur: SavedBlur | None = None
    source: Shot | None = None  # whose depth and metadata it takes, if not the first input's
    message: str = ""  # one line for the user, shown after the picture's name


Engine = Callable[[Job, Shot, Progress], Restored]


def restore_job(
    engine: Engine, request: Request, max_megapixels: float, job: Job, progress: Progress
) -> Outcome:
    started = time.perf_counter()
    shot = _first_shot(job, request, max_megapixels)
    if job.output == PIPE:
        form = FORMATS.get(request.format_name or shot.photo.format_name, FORMATS["png"])
    else:
        form = output_format(job.output)
    check_fits(shot.photo, form)

    restored = engine(job, shot, progress)
    shot = restored.source or shot
    photo, files = shot.photo, {}
    if job.kernel_output and restored.blur:
        files[job.kernel_output] = encode_kernel(restored.blur, job.kernel_output)
    # The picture is written last: --skip-existing takes it as the sign of a finished job.
    if restored.status == "sharp" and form.name == photo.format_name and not shot.window:
        files[job.output] = read_bytes(job.inputs[0])  # not even compressed again
    else:
        pixels = to_linear(restored.image) if photo.is_linear else restored.image
        files[job.output] = encode_photo(photo.with_pixels(pixels), form)

    height, width = photo.pixels.shape[:2]
    facts = {"width": width, "height": height, **restored.facts}
    if shot.window:
        facts["preview"] = [shot.window[1].start, shot.window[0].start, width, height]
    facts["seconds"] = round(time.perf_counter() - started, 3)
    pictures = _pictures(photo, restored) if request.report else Pictures()
    return Outcome(restored.status, facts, files, pictures, restored.message)


def _first_shot(job: Job, request: Request, max_megapixels: float) -> Shot:
    photo = read_photo(job.inputs[0], max_megapixels)
    height, width = photo.pixels.shape[:2]
    if min(height, width) < 2:
        raise FileError(f"{job.inputs[0]}: {width}x{height} pixels is too small to deblur")
    if not request.preview:
        return Shot.of(photo)
    x, y = request.preview_at or (width // 2, height // 2)
    if not (0 <= x < width and 0 <= y < height):
        raise SettingsError(f"the preview's centre {x},{y} is outside {width}x{height}")
    return Shot.of(photo, (preview_span(y, height), preview_span(x, width)))


def _pictures(photo: Photo, restored: Restored) -> Pictures:
    from deblur_cli.report.page import compare_photos

    before = replace(photo, is_linear=False)  # a shot has its tone curve already
    saved = restored.blur if restored.status != "sharp" else None
    kernel = blur_picture(saved.blur) if saved else None
    return compare_photos(before, before.with_pixels(restored.image), kernel)
