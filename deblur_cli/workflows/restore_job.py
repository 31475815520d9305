"""One picture from its file, through an engine, to its encoded results."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from deblur_cli.batch.plan import Job, Request
from deblur_cli.batch.preview import preview_window
from deblur_cli.core.blur import blur_picture
from deblur_cli.core.progress import Progress
from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import PIPE, FileError, open_input, read_bytes
from deblur_cli.files.kernel.note import SavedBlur
from deblur_cli.files.kernel.saved import encode_kernel
from deblur_cli.files.photo.decode import read_pages
from deblur_cli.files.photo.depth import DEPTHS, in_depth
from deblur_cli.files.photo.encode import check_fits, encode_pages
from deblur_cli.files.photo.formats import FORMATS, Format, output_format
from deblur_cli.files.photo.model import Photo
from deblur_cli.report.outcome import Outcome, Pictures
from deblur_cli.workflows.provenance import recorded_facts, software, stamped, stripped
from deblur_cli.workflows.shot import Shot


@dataclass(frozen=True)
class Restored:
    photo: Photo  # with the depth and the metadata that the result takes
    method: str
    by_network: bool  # a network made the pixels, rather than only helping to find the blur
    status: str = "deblurred"
    facts: dict[str, Any] = field(default_factory=dict)  # for --json and the report
    blur: SavedBlur | None = None
    before: Photo | None = None  # whose view it has, if not the first input's
    message: str = ""  # one line for the user, shown after the picture's name


# Facts that name the user's files, or their order, stay out of pictures that get shared.
UNSTAMPED = ("swapped", "reference", "left_out")

Engine = Callable[[Job, Shot, Progress], Restored]


def restore_job(
    engine: Engine, request: Request, max_megapixels: float, job: Job, progress: Progress
) -> Outcome:
    """The pages of a TIFF are restored one by one. The first that changes speaks for the file."""
    started = time.perf_counter()
    shots = _shots(job, request, max_megapixels)
    form = _form(job, request, shots)
    pages = [engine(job, shot, progress) for shot in shots]
    shot, restored = min(zip(shots, pages, strict=True), key=lambda page: page[1].status == "sharp")

    height, width = restored.photo.pixels.shape[:2]
    facts = {"width": width, "height": height, **restored.facts}
    facts |= {"pages": len(pages)} if len(pages) > 1 else {}
    if shot.window:
        facts["preview"] = [shot.window[1].start, shot.window[0].start, width, height]
    provenance = {"software": software(), "method": restored.method, "network": restored.by_network}
    provenance |= {"settings": request.settings}

    files, is_sharp = {}, restored.status == "sharp"
    is_written = not (is_sharp and request.only_changed)
    if job.kernel_output and restored.blur and is_written:
        files[job.kernel_output] = encode_kernel(restored.blur, job.kernel_output)
    # The picture is written last: --skip-existing takes it as the sign of a finished job.
    is_converted = form.name != shot.photo.format_name or request.depth or request.strip
    if is_written and is_sharp and not (is_converted or shot.window):
        files[job.output] = read_bytes(job.inputs[0])  # not even compressed again
    elif is_written:
        photos = in_depth([page.photo for page in pages], form, request.depth)
        if request.strip:
            photos = [replace(photo, metadata=stripped(photo)) for photo in photos]
        elif not is_sharp:
            kept = {key: value for key, value in facts.items() if key not in UNSTAMPED}
            photos[0] = replace(photos[0], metadata=stamped(photos[0].metadata, provenance, kept))
        files[job.output] = encode_pages(photos, form, request.quality)

    facts["seconds"] = round(time.perf_counter() - started, 3)
    if request.as_json:
        with open_input(job.inputs[0]) as stream:
            provenance["input_sha256"] = hashlib.sha256(stream.read()).hexdigest()
    blur = None if is_sharp else restored.blur
    pictures = _pictures(
        request, restored.before or shot.photo, None if is_sharp else restored.photo, blur
    )
    return Outcome(restored.status, facts, files, pictures, restored.message, provenance=provenance)


def review_job(request: Request, max_megapixels: float, job: Job, _: Progress) -> Outcome:
    """What an earlier run made of the picture, for the report."""
    before = _shots(job, request, max_megapixels)[0].photo
    after = read_pages(job.output, max_megapixels)[0]
    facts = recorded_facts(after.metadata)
    is_changed = before.pixels.shape == after.pixels.shape and bool(
        facts or (before.pixels != after.pixels).any()
    )
    pictures = _pictures(request, before, after if is_changed else None, None)
    return Outcome("skipped", facts, pictures=pictures)


def _shots(job: Job, request: Request, max_megapixels: float) -> list[Shot]:
    shots = []
    for photo in read_pages(job.inputs[0], max_megapixels, only_one=not request.takes_pages):
        height, width = photo.pixels.shape[:2]
        if min(height, width) < 2:
            raise FileError(f"{job.inputs[0]}: {width}x{height} pixels is too small to deblur")
        x, y = request.preview_at or (width // 2, height // 2)
        if request.preview and not (0 <= x < width and 0 <= y < height):
            raise SettingsError(f"the preview's centre {x},{y} is outside {width}x{height}")
        window = preview_window((height, width), x, y) if request.preview else None
        shots.append(Shot.of(photo, window))
    return shots


def _form(job: Job, request: Request, shots: list[Shot]) -> Format:
    """The result's format, once it is known to hold the result."""
    if job.output == PIPE:
        own = shots[0].photo.format_name
        form = FORMATS[request.format_name or (own if own in FORMATS and own != "heic" else "png")]
    else:
        form = output_format(job.output)
    if len(shots) > 1 and form.name != "tiff":
        raise FileError(f"{job.inputs[0]}: has {len(shots)} pages, which only a TIFF result holds")
    if request.depth and 8 * DEPTHS[request.depth].itemsize > form.max_bits:
        raise SettingsError(f"{form.name} cannot hold --depth {request.depth}; write TIFF")
    for shot in shots:
        check_fits(shot.photo, form)
    return form


def _pictures(
    request: Request, before: Photo, after: Photo | None, blur: SavedBlur | None
) -> Pictures:
    if not request.report:
        return Pictures()
    from deblur_cli.report.pictures import compare_photos

    return compare_photos(before, after, request.count, blur_picture(blur.blur) if blur else None)
