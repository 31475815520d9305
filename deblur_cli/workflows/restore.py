"""From a job's files to each engine's arguments. An engine is imported only when it runs."""

from functools import partial
from typing import Any

import numpy as np

from deblur_cli.batch.plan import Job
from deblur_cli.core.data_terms import Weights
from deblur_cli.core.poses import Blur, PoseWeights
from deblur_cli.core.progress import Progress
from deblur_cli.files.disk import FileError
from deblur_cli.files.kernel.saved import SavedBlur, read_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.settings.model import Settings
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.workflows.restore_job import Restored, Shot

# A sharp picture with a larger blurred share than this is called partly sharp.
PARTLY_BLURRED = 0.3


def restore_pair(settings: Settings, job: Job, shot: Shot, progress: Progress) -> Restored:
    from deblur_cli.pair import deblur_pair

    trace = None
    if job.debug_dir:
        from deblur_cli.report.debug import write_trace

        trace = partial(write_trace, job.debug_dir, overwrite=job.overwrite)
    shots = (shot, _second_shot(settings, job, shot))
    first, second = (each.photo.pixels for each in shots)
    result = deblur_pair(first, second, settings.pair, settings.ogmm, progress, trace)
    facts = {"method": result.method, "swapped": result.swapped}
    return Restored(result.image, facts=facts, source=shots[result.swapped])


def _second_shot(settings: Settings, job: Job, first: Shot) -> Shot:
    photo = read_photo(job.inputs[1], settings.max_megapixels)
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

    changes: dict[str, Any] = {}
    if settings.blind.focal_length is None and shot.photo.metadata.exif:
        from deblur_cli.files.photo.exif import focal_length_pixels

        changes["focal_length"] = focal_length_pixels(shot.photo.metadata.exif, shot.frame)
    if shot.window:
        changes["region"] = None  # the preview is centred on it
    blind = settings.blind.model_copy(update=changes)
    arguments = (shot.photo.pixels, blind, _toned(settings, shot), weights, progress)
    result = deblur_blind(*arguments, from_camera=_is_from_camera(shot))
    verdict = {"confidence": result.confidence, "blurred_share": result.blurred_share}
    if result.blur is None or result.tone is None:
        identity = SavedBlur(np.ones((1, 1), np.float32))
        message = "already sharp, so it is left unchanged"
        if result.blurred_share > PARTLY_BLURRED:
            message = (
                f"partly sharp ({result.blurred_share:.0%} is soft), so it is left unchanged;"
                " to sharpen a soft part, try --region on it, or --force"
            )
        return Restored(result.image, result.status, verdict, identity, message=message)
    blur = result.blur
    if shot.window and isinstance(blur, PoseWeights):  # so that they serve the whole picture
        blur = blur.reframed(shot.frame, (shot.window[0].start, shot.window[1].start))
    facts = {"tone": result.tone, **_blur_facts(blur), **verdict}
    return Restored(result.image, result.status, facts, SavedBlur(blur, result.tone))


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

    saved = shared or read_kernel(job.inputs[1])
    blur = _fitted(saved.blur, job, shot)
    arguments = (shot.photo.pixels, blur, _toned(settings, shot, saved), weights, progress)
    result = deconvolve(*arguments, from_camera=_is_from_camera(shot))
    facts = {"tone": result.tone, "noise": round(float(result.noise), 5), **_blur_facts(blur)}
    return Restored(result.image, facts=facts, blur=SavedBlur(blur, result.tone))


def _fitted(blur: Blur, job: Job, shot: Shot) -> Blur:
    height, width = shot.frame
    if not isinstance(blur, PoseWeights):
        if blur.shape[0] > height or blur.shape[1] > width:
            raise FileError(
                f"{job.inputs[1]}: the {blur.shape[1]}x{blur.shape[0]} kernel is larger than "
                f"the image {job.inputs[0]} ({width}x{height})"
            )
        return blur
    if abs(blur.shape[0] * width / (blur.shape[1] * height) - 1) > 0.01:
        raise FileError(
            f"{job.inputs[1]}: its camera poses are for a {blur.shape[1]}x{blur.shape[0]} frame, "
            f"but {job.inputs[0]} is {width}x{height}"
        )
    blur = blur if blur.shape == shot.frame else blur.scaled(shot.frame)
    if not shot.window:
        return blur
    return blur.reframed(shot.photo.pixels.shape, (-shot.window[0].start, -shot.window[1].start))


def _toned(settings: Settings, shot: Shot, saved: SavedBlur | None = None) -> NonblindSettings:
    """The tone that the user named, or else the one that the files know."""
    tone = settings.nonblind.tone
    if shot.photo.is_linear:
        tone = "linear"  # in RAW, blur on the stored values is blur in linear light
    elif saved and tone == "auto":
        tone = saved.tone
    return settings.nonblind.model_copy(update={"tone": tone})


def _is_from_camera(shot: Shot) -> bool:
    if not shot.photo.metadata.exif:
        return False
    from deblur_cli.files.photo.exif import exposure

    return exposure(shot.photo.metadata.exif) is not None


def _blur_facts(blur: Blur) -> dict[str, Any]:
    if isinstance(blur, PoseWeights):
        return {"motion": "nonuniform", "kernel_size": 2 * max(blur.reach) + 1}
    return {"motion": "uniform", "kernel_size": max(blur.shape)}
