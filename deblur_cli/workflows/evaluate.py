"""Matching results to references, and scoring each pair of files."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from deblur_cli import metrics
from deblur_cli.batch.memory import worker_bytes
from deblur_cli.batch.pool import Workers, limit_threads
from deblur_cli.core.arrays import Array, to_colour
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.progress import Progress
from deblur_cli.errors import DeblurError, SettingsError
from deblur_cli.files.disk import PIPE, FileError
from deblur_cli.files.flow import FLOW_SUFFIX, read_flow
from deblur_cli.files.folders import NameIndex, list_files
from deblur_cli.files.kernel.saved import KERNEL_SUFFIXES, read_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.formats import PHOTO_SUFFIXES
from deblur_cli.files.photo.model import Photo
from deblur_cli.report.page import Pictures, compare_photos, kernel_pictures
from deblur_cli.report.scores import Score

Figures = dict[str, float]


@dataclass(frozen=True)
class Match:
    """A reference, its result, and perhaps the result with the known kernel."""

    name: str
    kind: str  # picture, flow or kernel
    reference: Path
    results: tuple[Path, ...]
    problem: str = ""


def _kind(paths: list[Path], kernels: bool) -> str:
    suffixes = {path.suffix.lower() for path in paths}
    if kernels or suffixes & (KERNEL_SUFFIXES - PHOTO_SUFFIXES):
        return "kernel"
    return "flow" if FLOW_SUFFIX in suffixes else "picture"


def find_matches(results: list[Path], reference: Path, kernels: bool) -> list[Match]:
    """One match for each reference. Folders go by name, and a missing result is a problem."""
    if [*results, reference].count(PIPE) > 1:
        raise SettingsError("only one input can come from the pipe")
    suffixes = KERNEL_SUFFIXES if kernels else {*PHOTO_SUFFIXES, FLOW_SUFFIX}
    indexes = {path: NameIndex(path, suffixes) for path in (*results, reference) if path.is_dir()}
    if reference not in indexes:
        names = [Path((reference if results[0] in indexes else results[0]).name)]
    elif results[0] in indexes:
        names = list_files(reference, suffixes, leave_out=results)
    else:
        names = [Path(results[0].name)]

    def match(name: Path) -> Match:
        try:
            paths = [indexes[p].find(name) if p in indexes else p for p in (reference, *results)]
        except FileError as error:
            return Match(str(name), _kind([name], kernels), reference / name, (), str(error))
        return Match(str(name), _kind(paths, kernels), paths[0], tuple(paths[1:]))

    return [match(name) for name in names]


def _check_same_size(path: Path, result: Array, reference: Array) -> None:
    if result.shape[:2] != reference.shape[:2]:
        sizes = [f"{values.shape[1]}x{values.shape[0]}" for values in (result, reference)]
        raise FileError(f"{path}: is {sizes[0]}, but its reference is {sizes[1]}")


def _score_flow(match: Match) -> Figures:
    flow, reference = read_flow(match.results[0]), read_flow(match.reference)
    _check_same_size(match.results[0], flow, reference)
    known = metrics.known_flow(reference)
    if not known.any():
        raise FileError(f"{match.reference}: all its flow is marked unknown")
    if (known & ~metrics.known_flow(flow)).any():
        raise FileError(f"{match.results[0]}: has NaN or unknown flow where the reference has none")
    endpoint, angular = metrics.flow_errors(flow, reference)
    return {"endpoint_error": endpoint, "angular_error": angular}


def _uniform_kernel(path: Path) -> Array:
    blur = read_kernel(path).blur
    if isinstance(blur, PoseWeights):
        raise FileError(f"{path}: holds camera poses, and only uniform kernels can be compared")
    return blur


@dataclass(frozen=True)
class Scorer:
    """`margin` is the longest shift that alignment looks for; 0 compares pixels as they lie."""

    max_megapixels: float
    margin: int
    thresholds: Mapping[str, float]
    for_report: bool

    def __call__(self, match: Match) -> tuple[Score, Pictures | None]:
        if match.problem:
            return Score(match.name, error=match.problem), None
        try:
            figures, pictures = self._measure(match)
        except DeblurError as error:
            return Score(match.name, error=str(error)), None
        misses = [
            f"{key.upper()} {figures[key]:.6g} is below {limit:g}"
            for key, limit in self.thresholds.items()
            if key in figures and not figures[key] >= limit
        ]
        return Score(match.name, figures, miss=", ".join(misses)), pictures

    def _measure(self, match: Match) -> tuple[Figures, Pictures | None]:
        if match.kind == "flow":
            return _score_flow(match), None
        if match.kind == "kernel":
            kernel, truth = map(_uniform_kernel, (match.results[0], match.reference))
            shown = {"Result": kernel, "Reference": truth}
            pictures = kernel_pictures(shown) if self.for_report else None
            return {"kernel_similarity": metrics.kernel_similarity(kernel, truth)}, pictures
        return self._score_picture(match)

    def _score_picture(self, match: Match) -> tuple[Figures, Pictures | None]:
        reference = read_photo(match.reference, self.max_megapixels)
        if min(reference.pixels.shape[:2]) < metrics.SSIM_WINDOW:
            raise FileError(f"{match.reference}: SSIM needs {metrics.SSIM_WINDOW} pixels a side")
        result, truth, shift = self._comparable(match.results[0], reference)
        error = metrics.mse(result.pixels, truth.pixels)
        ssim = metrics.ssim(result.pixels, truth.pixels)
        figures = {"psnr": metrics.decibels(error), "ssim": ssim, "mse": error * 255**2, **shift}
        pictures = compare_photos(result, truth) if self.for_report else None
        for path in match.results[1:]:
            result, truth, _ = self._comparable(path, reference)
            least = metrics.mse(result.pixels, truth.pixels)
            figures["error_ratio"] = error / least if least else math.inf if error else 1.0
        return figures, pictures

    def _comparable(self, path: Path, reference: Photo) -> tuple[Photo, Photo, Figures]:
        """The result and the reference with the same channels and view, and the shift found."""
        result = read_photo(path, self.max_megapixels)
        image, truth = result.pixels, reference.pixels
        _check_same_size(path, image, truth)
        if image.ndim != truth.ndim:
            image, truth = to_colour(image), to_colour(truth)
        shift: Figures = {}
        side = min(truth.shape[:2])
        if (margin := min(self.margin, side // 4, (side - metrics.SSIM_WINDOW) // 2)) > 0:
            image, truth, (shift["shift_x"], shift["shift_y"]) = metrics.align(image, truth, margin)
        return replace(result, pixels=image), replace(reference, pixels=truth), shift


def score_all(
    scorer: Scorer, matches: list[Match], workers: Workers, progress: Progress
) -> list[tuple[Score, Pictures | None]]:
    """Each match's score, in order, with its pictures if a report is wanted."""
    if len(matches) > 1:
        # Threads, since starting a process takes longer than scoring most pictures.
        memory = worker_bytes((match.reference for match in matches), scorer.max_megapixels)
        limit_threads(workers.count(len(matches), memory))
    return list(thread_map(scorer, matches, progress, "scoring"))
