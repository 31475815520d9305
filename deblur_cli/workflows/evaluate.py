"""Matching results to references, and scoring each pair of files."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from deblur_cli import metrics
from deblur_cli.batch.plan import Job
from deblur_cli.batch.pool import Workers
from deblur_cli.batch.run import exit_code, run_jobs
from deblur_cli.core.arrays import Array
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.progress import Progress
from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import PIPE, FileError, check_outputs, write_bytes
from deblur_cli.files.flow import FLOW_SUFFIX, read_flow
from deblur_cli.files.folders import NameIndex, list_files
from deblur_cli.files.kernel.saved import KERNEL_SUFFIXES, read_kernel
from deblur_cli.files.photo.formats import PHOTO_SUFFIXES
from deblur_cli.report import scores
from deblur_cli.report.outcome import Outcome, Pictures
from deblur_cli.report.page import kernel_pictures, scores_page
from deblur_cli.workflows.score_picture import PictureProtocol, check_same_size, score_picture

THRESHOLD_MISSED = 3
WRITERS = {"table": scores.as_table, "json": scores.as_json, "csv": scores.as_csv,
           "junit": scores.as_junit, "report": scores_page}  # fmt: skip


@dataclass(frozen=True)
class Scorer(PictureProtocol):
    """Scores a job whose inputs are a result, its reference, and any known-kernel result."""

    kernels: bool
    thresholds: Mapping[str, float]

    def kind(self, job: Job) -> str:
        suffixes = {path.suffix.lower() for path in job.inputs}
        if self.kernels or suffixes & (KERNEL_SUFFIXES - PHOTO_SUFFIXES):
            return "kernel"
        return "flow" if FLOW_SUFFIX in suffixes else "picture"

    def __call__(self, job: Job, _: Progress) -> Outcome:
        if self.kind(job) == "flow":
            return Outcome("ok", _flow_figures(*job.inputs[:2]))
        if self.kind(job) == "picture":
            return self._gated(*score_picture(self, *job.inputs))
        kernel, truth = map(_uniform_kernel, job.inputs[:2])
        shown = kernel_pictures({"Result": kernel, "Reference": truth} if self.for_report else {})
        figures = {"kernel_similarity": metrics.kernel_similarity(kernel, truth)}
        return Outcome("ok", figures, pictures=Pictures(kernels=shown))

    def _gated(self, figures: dict[str, float], pictures: Pictures) -> Outcome:
        miss = ", ".join(
            f"{key.upper()} {figures[key]:.6g} is below {limit:g}"
            for key, limit in self.thresholds.items()
            if not figures[key] >= limit
        )
        status, code = ("missed", THRESHOLD_MISSED) if miss else ("ok", 0)
        return Outcome(status, figures, pictures=pictures, message=miss, exit_code=code)


def evaluate(
    paths: list[Path], scorer: Scorer, outputs: dict[str, Path], overwrite: bool, workers: Workers
) -> int:
    """Score the files or folders in `paths`, and write each form. Gives the exit code."""
    jobs = _matches(paths, scorer.kernels)
    needs_pictures = scorer.thresholds or scorer.margin or scorer.data_range
    if needs_pictures and "picture" not in map(scorer.kind, jobs):
        raise SettingsError("thresholds, range, alignment and error ratio apply only to pictures")
    check_outputs(outputs.values(), (path for job in jobs for path in job.inputs), overwrite)
    # Threads, since starting a process takes longer than scoring most pictures.
    outcomes = run_jobs(scorer, jobs, replace(workers, threads=True), scorer.max_megapixels)
    if paths[1].is_dir() or not outcomes[0].error or "junit" in outputs:  # else one line says all
        for form, path in outputs.items():
            write_bytes(path, WRITERS[form](outcomes), overwrite)
    return exit_code(outcomes)


def _matches(paths: list[Path], kernels: bool) -> list[Job]:
    """One job for each reference. Folders go by name, and a missing result is a problem."""
    if paths.count(PIPE) > 1:
        raise SettingsError("only one input can come from the pipe")
    result, reference, *known = paths
    suffixes = KERNEL_SUFFIXES if kernels else {*PHOTO_SUFFIXES, FLOW_SUFFIX}
    indexes = {path: NameIndex(path, suffixes) for path in paths if path.is_dir()}
    if result in indexes and reference in indexes:
        names = list_files(reference, suffixes, leave_out=[result, *known])
    else:
        names = [Path((reference if result in indexes else result).name)]

    def match(name: Path) -> Job:
        try:
            return Job(name, tuple(indexes[p].find(name) if p in indexes else p for p in paths))
        except FileError as error:
            return Job(name, (reference / name,), str(error))

    return [match(name) for name in names]


def _flow_figures(path: Path, truth_path: Path) -> dict[str, float]:
    flow, reference = read_flow(path), read_flow(truth_path)
    check_same_size(path, flow, reference)
    known = metrics.known_flow(reference)
    if not known.any():
        raise FileError(f"{truth_path}: all its flow is marked unknown")
    if (known & ~metrics.known_flow(flow)).any():
        raise FileError(f"{path}: has NaN or unknown flow where the reference has none")
    endpoint, angular = metrics.flow_errors(flow, reference)
    return {"endpoint_error": endpoint, "angular_error": angular}


def _uniform_kernel(path: Path) -> Array:
    blur = read_kernel(path).blur
    if isinstance(blur, PoseWeights):
        raise FileError(f"{path}: holds camera poses, and only uniform kernels can be compared")
    return blur
