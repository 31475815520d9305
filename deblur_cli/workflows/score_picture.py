"""One picture's figures against its reference, both as a viewer would show them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from deblur_cli import metrics
from deblur_cli.core.arrays import Array, masked, to_colour
from deblur_cli.files.disk import FileError
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.model import Photo, white_of
from deblur_cli.report.outcome import Pictures
from deblur_cli.report.page import compare_photos

Figures = dict[str, float]


@dataclass(frozen=True)
class PictureProtocol:
    margin: int  # the longest shift that alignment looks for; 0 compares pixels as they lie
    data_range: float | None  # in the reference's stored values; None finds it
    max_megapixels: float
    for_report: bool


def score_picture(
    protocol: PictureProtocol, path: Path, truth_path: Path, known: Path | None = None
) -> tuple[Figures, Pictures]:
    """`known` is the result with the true kernel, for the error ratio."""
    reference = read_photo(truth_path, protocol.max_megapixels)
    if min(reference.pixels.shape[:2]) < metrics.SSIM_WINDOW:
        raise FileError(f"{truth_path}: SSIM needs {metrics.SSIM_WINDOW} pixels a side")
    white = white_of(reference.dtype)
    data_range = protocol.data_range or metrics.data_range(reference.pixels, reference.dtype, white)
    scored = []
    for result, truth, shift in _views(protocol, path, reference, data_range):
        error = metrics.mse(result.pixels, truth.pixels)
        ssim = metrics.ssim(result.pixels, truth.pixels)
        figures = {"psnr": metrics.decibels(error), "ssim": ssim, "mse": error * 255**2, **shift}
        pictures = compare_photos(result, truth) if protocol.for_report else Pictures()
        scored.append((error, figures, pictures))
    error, figures, pictures = max(scored, key=lambda each: each[0])
    figures["ssim"] = min(each[1]["ssim"] for each in scored)
    if known:
        views = _views(protocol, known, reference, data_range)
        least = max(metrics.mse(result.pixels, truth.pixels) for result, truth, _ in views)
        figures["error_ratio"] = error / least if least else math.inf if error else 1.0
    return figures | {"data_range": data_range}, pictures


def check_same_size(path: Path, result: Array, reference: Array) -> None:
    if result.shape[:2] != reference.shape[:2]:
        sizes = [f"{values.shape[1]}x{values.shape[0]}" for values in (result, reference)]
        raise FileError(f"{path}: is {sizes[0]}, but its reference is {sizes[1]}")


def _views(
    protocol: PictureProtocol, path: Path, reference: Photo, data_range: float
) -> Iterator[tuple[Photo, Photo, Figures]]:
    """The result, the reference and the shift between them, over each background."""
    result = read_photo(path, protocol.max_megapixels)
    check_same_size(path, result.pixels, reference.pixels)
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
