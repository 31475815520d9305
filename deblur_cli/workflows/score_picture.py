"""One picture's figures against its reference, both as a viewer would show them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from deblur_cli import metrics
from deblur_cli.analysis.crops import centred_window
from deblur_cli.core.arrays import Array, masked, to_colour, to_grey
from deblur_cli.files.disk import FileError
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.model import Photo, white_of
from deblur_cli.report.outcome import Outcome, Pictures
from deblur_cli.report.pictures import compare_photos
from deblur_cli.settings import DEFAULT_MARGIN

Figures = dict[str, float]
SHIFT_SAMPLE = 256
# A result looks shifted if undoing this many pixels or more leaves under this share of its error.
LEAST_SHIFT, SHIFTED_ERROR = 0.7, 0.7


@dataclass(frozen=True)
class PictureProtocol:
    margin: int  # the longest shift that alignment looks for; 0 compares pixels as they lie
    data_range: float | None  # in the reference's stored values; None finds it
    max_megapixels: float
    for_report: bool
    count: int  # of the pictures in the run


def score_picture(
    protocol: PictureProtocol, path: Path, truth_path: Path, known: Path | None = None
) -> Outcome:
    """`known` is the result with the true kernel, for the error ratio."""
    reference = read_photo(truth_path, protocol.max_megapixels)
    # A reference's NaN marks what is not known, in the result too.
    unknown = ~np.isfinite(reference.pixels)
    reference = (
        reference.with_pixels(np.where(unknown, 0, reference.pixels))
        if unknown.any()
        else reference
    )
    if min(reference.pixels.shape[:2]) < metrics.SSIM_WINDOW:
        raise FileError(f"{truth_path}: SSIM needs {metrics.SSIM_WINDOW} pixels a side")
    white = white_of(reference.dtype)
    data_range = protocol.data_range or metrics.data_range(reference.pixels, reference.dtype, white)
    scored = []
    for result, truth, shift in _views(protocol, path, reference, unknown, data_range):
        error = metrics.mse(result.pixels, truth.pixels)
        ssim = metrics.ssim(result.pixels, truth.pixels)
        figures = {"psnr": metrics.decibels(error), "ssim": ssim, "mse": error * 255**2, **shift}
        pictures = (
            compare_photos(result, truth, protocol.count) if protocol.for_report else Pictures()
        )
        scored.append((error, figures, pictures))
    error, figures, pictures = max(scored, key=lambda each: each[0])
    figures["ssim"] = min(each[1]["ssim"] for each in scored)
    if known:
        views = _views(protocol, known, reference, unknown, data_range)
        least = max(metrics.mse(result.pixels, truth.pixels) for result, truth, _ in views)
        figures["error_ratio"] = error / least if least else math.inf if error else 1.0
    hint = "" if protocol.margin else _shift_hint(result.pixels, truth.pixels)
    return Outcome("ok", figures | {"data_range": data_range}, pictures=pictures, message=hint)


def _shift_hint(image: Array, truth: Array) -> str:
    """From one crop in the middle, since most results are not shifted."""
    window = centred_window(truth.shape, SHIFT_SAMPLE, (len(truth) / 2, truth.shape[1] / 2))
    image, truth = (to_grey(np.ascontiguousarray(each[window])) for each in (image, truth))
    moved, inner, shift = _comparable(image, truth, DEFAULT_MARGIN)
    margin = (len(truth) - len(inner)) // 2
    if not shift or math.hypot(*shift.values()) < LEAST_SHIFT:
        return ""
    if metrics.mse(moved, inner) >= SHIFTED_ERROR * metrics.mse(
        image[margin:-margin, margin:-margin], inner
    ):
        return ""
    return "looks shifted by {shift_x:g}, {shift_y:g} pixels, which --align forgives".format(
        **shift
    )


def check_same_size(path: Path, result: Array, reference: Array) -> None:
    if result.shape[:2] != reference.shape[:2]:
        sizes = [f"{values.shape[1]}x{values.shape[0]}" for values in (result, reference)]
        raise FileError(f"{path}: is {sizes[0]}, but its reference is {sizes[1]}")


def _views(
    protocol: PictureProtocol, path: Path, reference: Photo, unknown: Array, data_range: float
) -> Iterator[tuple[Photo, Photo, Figures]]:
    """The result, the reference and the shift between them, over each background."""
    result = read_photo(path, protocol.max_megapixels)
    check_same_size(path, result.pixels, reference.pixels)
    if unknown.any() and unknown.shape == result.pixels.shape:
        result = result.with_pixels(np.where(unknown, 0, result.pixels))
    if result.dtype.kind == "f" and not np.isfinite(result.pixels).all():
        raise FileError(f"{path}: has NaN or infinite pixels where its reference has none")
    white = data_range / white_of(reference.dtype)
    whites = (_result_white(result, reference, data_range), white)
    photos = (result, reference)
    is_opaque = all(photo.alpha is None or photo.alpha.min() >= 1 for photo in photos)
    # Either background alone would hide a transparent result on a scene of its own shade.
    for background in (0,) if is_opaque else (0, 1):
        image, truth = (_shown(*each, background) for each in zip(photos, whites, strict=True))
        image, truth, shift = _comparable(image, truth, protocol.margin)
        yield replace(result, pixels=image), replace(reference, pixels=truth), shift


def _result_white(result: Photo, reference: Photo, data_range: float) -> float:
    """White in the result's pixels. Floats beside integers may hold their counts, or 0 to 1."""
    floats = [photo for photo in (result, reference) if photo.dtype.kind == "f"]
    holds_counts = len(floats) == 1 and metrics.data_range(floats[0].pixels, floats[0].dtype) > 2
    return data_range / white_of((result if holds_counts else reference).dtype)


def _shown(photo: Photo, white: float, background: float) -> Array:
    pixels = photo.pixels if white == 1 else photo.pixels / white
    return pixels if photo.alpha is None else masked(pixels - background, photo.alpha) + background


def _comparable(image: Array, truth: Array, margin: int) -> tuple[Array, Array, Figures]:
    """With the same channels and view, and the shift that was found."""
    if image.ndim != truth.ndim:
        image, truth = to_colour(image), to_colour(truth)
    side = min(truth.shape[:2])
    if (margin := min(margin, side // 4, (side - metrics.SSIM_WINDOW) // 2)) <= 0:
        return image, truth, {}
    image, truth, (right, down) = metrics.align(image, truth, margin)
    return image, truth, {"shift_x": right, "shift_y": down}
