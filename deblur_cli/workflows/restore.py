"""From a job's files to each engine's arguments. An engine is imported only when it runs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from deblur_cli.batch.plan import Job
from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import Blur, VaryingBlur, blur_reach, cropped, reframed
from deblur_cli.core.data_terms import Weights
from deblur_cli.core.field import KernelField
from deblur_cli.core.progress import Progress
from deblur_cli.core.srgb import Tone
from deblur_cli.files.disk import FileError
from deblur_cli.files.kernel.note import SavedBlur
from deblur_cli.files.kernel.saved import read_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.mask import read_mask
from deblur_cli.files.photo.model import Photo
from deblur_cli.settings.model import Settings
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.workflows.restore_job import Restored
from deblur_cli.workflows.shot import Shot


def restore_pair(settings: Settings, job: Job, shot: Shot, progress: Progress) -> Restored:
    from deblur_cli.pair import deblur_pair

    trace = None
    if job.debug_dir:
        from deblur_cli.report.debug import write_trace

        trace = partial(write_trace, job.debug_dir, overwrite=job.overwrite)
    shots = (shot, _other_shot(read_photo(job.inputs[1], settings.max_megapixels), shot))
    result = deblur_pair(
        shots[0].pixels, shots[1].pixels, settings.pair, settings.ogmm, progress, trace
    )
    facts, long = {"method": result.method, "swapped": result.swapped}, shots[result.swapped]
    photo = long.photo.with_pixels(long.stored(result.image))
    return Restored(photo, result.method, result.method == "fusion", facts=facts, before=long.photo)


def restore_burst(
    settings: Settings, weights: Weights, job: Job, shot: Shot, progress: Progress
) -> Restored:
    from deblur_cli.burst import deblur_burst

    def read(at: int) -> Shot:
        return (
            _other_shot(read_photo(job.inputs[at], settings.max_megapixels), shot) if at else shot
        )

    places, reasons = list[int](), dict[int, str]()

    def pictures() -> Iterator[Array]:
        for at, path in enumerate(job.inputs):
            try:
                pixels = read(at).pixels
            except FileError as error:
                if len(job.inputs) - len(reasons) <= 2:
                    raise
                reasons[at] = str(error).removeprefix(f"{path}: ")
                continue
            places.append(at)
            yield pixels

    reference = 0 if job.has_reference else None
    result = deblur_burst(pictures(), reference, settings.nonblind, weights, progress)
    reasons |= {places[at]: reason for at, reason in result.left_out.items()}
    left_out = {str(job.inputs[at]): reasons[at] for at in sorted(reasons)}
    facts: dict[str, Any] = {
        "tone": result.tone,
        "shots": len(job.inputs) - len(left_out),
        "left_out": [*left_out],
    }
    facts["reference"] = str(job.inputs[places[result.reference]])
    message = "; ".join(f"{path} is left out: {reason}" for path, reason in left_out.items())
    first = read(places[result.reference])
    photo = first.photo.with_pixels(first.stored(result.image))
    return Restored(photo, "burst", True, facts=facts, before=first.photo, message=message)


def _other_shot(photo: Photo, first: Shot) -> Shot:
    if not first.window:
        return Shot.of(photo)
    scales = np.divide(photo.pixels.shape[:2], first.frame)
    rows, columns = (
        slice(round(span.start * scale), round(span.stop * scale))
        for span, scale in zip(first.window, scales, strict=True)
    )
    return Shot.of(photo, (rows, columns))


def restore_blind(
    settings: Settings, weights: Weights, job: Job, shot: Shot, progress: Progress
) -> Restored:
    from deblur_cli.blind import deblur_blind
    from deblur_cli.blind.inspection import PARTLY_BLURRED
    from deblur_cli.nonblind import deconvolve

    changes: dict[str, Any] = {}
    if settings.blind.focal_length is None and shot.photo.metadata.exif:
        from deblur_cli.files.photo.exif import focal_length_pixels

        changes["focal_length"] = focal_length_pixels(shot.photo.metadata.exif, shot.frame)
    if shot.window:
        changes["region"] = None  # the preview is centred on it
    blind, (shot, nonblind) = (
        settings.blind.model_copy(update=changes),
        shot.under(settings.nonblind),
    )
    more = _keywords(settings, job, shot)
    result = deblur_blind(shot.pixels, blind, nonblind, weights, progress, **more)
    verdict = {"confidence": result.confidence, "blurred_share": result.blurred_share}
    if result.blur is None or result.tone is None:
        identity = SavedBlur(np.ones((1, 1), np.float32))
        message = "already sharp, so it is left unchanged"
        if result.blurred_share > PARTLY_BLURRED:
            message = (
                f"partly sharp ({result.blurred_share:.0%} is soft), so it is left unchanged;"
                " to sharpen a soft part, try --region or --mask on it, or --force"
            )
        return Restored(
            shot.photo, "unchanged", False, result.status, verdict, identity, message=message
        )
    toned = settings.nonblind.model_copy(update={"tone": result.tone})
    image = result.image
    if result.tone == "encoded" and shot.is_recoded:  # the blur acted on the file's own values
        shot, nonblind = shot.under(toned)
        image = deconvolve(shot.pixels, result.blur, nonblind, weights, progress, **more).image
    photo = _with_channels(shot, image, result.blur, toned, weights, more)
    # Saved so that it serves the whole picture.
    blur = reframed(result.blur, shot.frame, shot.window) if shot.window else result.blur
    return _restored("blind", photo, blur, result.tone, nonblind, verdict)


def restore_nonblind(
    settings: Settings,
    weights: Weights,
    shared: SavedBlur | None,
    job: Job,
    shot: Shot,
    progress: Progress,
) -> Restored:
    """`shared` is the one kernel of the whole run; without it, each job has its own."""
    from deblur_cli.nonblind import deconvolve

    saved, asked = shared or read_kernel(job.inputs[1]), settings.nonblind
    blur = _fitted(saved.blur, job, shot)
    if asked.tone == "auto":
        asked = asked.model_copy(update={"tone": saved.tone})
    shot, nonblind = shot.under(asked)
    more = _keywords(settings, job, shot)
    result = deconvolve(shot.pixels, blur, nonblind, weights, progress, **more)
    toned = asked.model_copy(update={"tone": result.tone})
    photo = _with_channels(shot, result.image, blur, toned, weights, more)
    noise = {"noise": float(f"{result.noise:.3g}")}
    return _restored("nonblind", photo, blur, result.tone, nonblind, noise)


def _keywords(settings: Settings, job: Job, shot: Shot) -> dict[str, Any]:
    """What the files say beside the pixels."""
    mask, from_camera = None, False
    if job.mask:
        mask = read_mask(job.mask, shot.frame, settings.max_megapixels)[shot.window or ...]
    if shot.photo.metadata.exif:
        from deblur_cli.files.photo.exif import exposure

        from_camera = exposure(shot.photo.metadata.exif) is not None
    return {"mask": mask, "known": shot.photo.known, "from_camera": from_camera}


def _with_channels(
    shot: Shot,
    image: Array,
    blur: Blur,
    settings: NonblindSettings,
    weights: Weights,
    more: dict[str, Any],
) -> Photo:
    """The photo with its restored `image`, and with any extra channels restored alike."""
    from deblur_cli.nonblind import deconvolve

    planes = []
    for extra, toned in (each.under(settings) for each in shot.extra_shots()):
        planes.append(extra.stored(deconvolve(extra.pixels, blur, toned, weights, **more).image))
    extra_channels = np.dstack(planes) if planes else None
    return replace(shot.photo, pixels=shot.stored(image), extra_channels=extra_channels)


def _restored(
    method: str, photo: Photo, blur: Blur, tone: Tone, used: NonblindSettings, more: dict[str, Any]
) -> Restored:
    motion = "uniform"
    size = 2 * max(blur_reach(blur)) + 1 if isinstance(blur, VaryingBlur) else max(blur.shape[:2])
    if isinstance(blur, VaryingBlur):
        motion = "local" if isinstance(blur, KernelField) else "nonuniform"
    tone = "linear" if photo.is_linear else tone
    facts = {"tone": tone, "final_prior": used.final_prior, "motion": motion, "kernel_size": size}
    by_network = used.final_prior == "learned"
    return Restored(photo, method, by_network, facts=facts | more, blur=SavedBlur(blur, tone))


def _fitted(blur: Blur, job: Job, shot: Shot) -> Blur:
    height, width = shot.frame
    if not isinstance(blur, VaryingBlur):
        if blur.shape[0] > height or blur.shape[1] > width:
            raise FileError(
                f"{job.inputs[1]}: the {blur.shape[1]}x{blur.shape[0]} kernel is larger than "
                f"the image {job.inputs[0]} ({width}x{height})"
            )
        return blur
    if abs(blur.shape[0] * width / (blur.shape[1] * height) - 1) > 0.01:
        parts = "local kernels" if isinstance(blur, KernelField) else "camera poses"
        raise FileError(
            f"{job.inputs[1]}: its {parts} are for a {blur.shape[1]}x{blur.shape[0]} frame, "
            f"but {job.inputs[0]} is {width}x{height}"
        )
    blur = blur if blur.shape == shot.frame else blur.scaled(shot.frame)
    return cropped(blur, shot.window) if shot.window else blur
