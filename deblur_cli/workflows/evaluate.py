"""Matching results to references, and scoring each pair of files."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from deblur_cli import metrics
from deblur_cli.batch.plan import Job
from deblur_cli.batch.pool import Workers
from deblur_cli.batch.run import exit_code, run_jobs
from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import VaryingBlur
from deblur_cli.core.progress import Progress
from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import PIPE, FileError, check_outputs, write_bytes
from deblur_cli.files.flow import FLOW_SUFFIX, read_flow
from deblur_cli.files.folders import NameIndex, list_files
from deblur_cli.files.kernel.saved import KERNEL_SUFFIXES, read_kernel
from deblur_cli.files.kernel.shapes import is_description
from deblur_cli.files.photo.formats import PHOTO_SUFFIXES
from deblur_cli.report import scores
from deblur_cli.report.logs import printable
from deblur_cli.report.outcome import Outcome, Pictures
from deblur_cli.report.page import render_page
from deblur_cli.report.pictures import data_url, kernel_pictures
from deblur_cli.report.plots import line_charts
from deblur_cli.workflows.gates import Gates
from deblur_cli.workflows.provenance import software
from deblur_cli.workflows.score_picture import PictureProtocol, check_same_size, score_picture

log = logging.getLogger(__name__)

WRITERS = {"table": scores.as_table, "json": scores.as_json, "csv": scores.as_csv,
           "junit": scores.as_junit}  # fmt: skip
PLOTTED_RATIOS = [1 + step / 20 for step in range(81)]


@dataclass(frozen=True)
class Scorer(PictureProtocol):
    """Scores a job whose inputs are a result, its reference, and any known-kernel result."""

    kernels: bool
    gates: Gates
    protected: Sequence[Path] = ()

    def kind(self, job: Job) -> str:
        suffixes = {path.suffix.lower() for path in job.inputs}
        if self.kernels or suffixes & (KERNEL_SUFFIXES - PHOTO_SUFFIXES):
            return "kernel"
        return "flow" if FLOW_SUFFIX in suffixes else "picture"

    def __call__(self, job: Job, _: Progress) -> Outcome:
        if self.kind(job) == "flow":
            return Outcome("ok", _flow_figures(*job.inputs[:2]))
        if self.kind(job) == "picture":
            return self.gates.on_picture(job.name, score_picture(self, *job.inputs))
        kernel, truth = map(_uniform_kernel, job.inputs[:2])
        shown = kernel_pictures({"Result": kernel, "Reference": truth} if self.for_report else {})
        figures = {"kernel_similarity": metrics.kernel_similarity(kernel, truth)}
        return Outcome("ok", figures, pictures=Pictures(shown.get("Result", ""), kernels=shown))


def evaluate(
    results: Sequence[Path],
    others: Sequence[Path],
    scorer: Scorer,
    outputs: dict[str, Path],
    overwrite: bool,
    workers: Workers,
) -> int:
    """Score `results` against `others`: the reference, and any known-kernel results. Writes each
    form, and gives the exit code."""
    sets = _sets(results, others, scorer.kernels)
    jobs = [job for each in sets.values() for job in each]
    if (scorer.gates or scorer.margin or scorer.data_range) and "picture" not in map(
        scorer.kind, jobs
    ):
        raise SettingsError("thresholds, range, alignment and error ratio apply only to pictures")
    if not scorer.gates.shares_names([job.name for job in jobs]):
        raise SettingsError("--baseline names none of these pictures")
    inputs = (path for job in jobs for path in job.inputs)
    check_outputs(outputs.values(), [*inputs, *scorer.protected], overwrite)
    # Threads, since starting a process takes longer than scoring most pictures.
    scorer, workers = replace(scorer, count=len(jobs)), replace(workers, threads=True)
    outcomes = [
        replace(outcome, group=folder, name=f"{folder}/{outcome.name}" if folder else outcome.name)
        for folder, each in sets.items()
        for outcome in run_jobs(scorer, each, workers, scorer.max_megapixels)
    ]
    means = scorer.gates.on_means(outcomes)
    for mean in filter(lambda mean: mean.exit_code, means):
        log.error("%s: %s", mean.name, mean.message)
    if others[0].is_dir() or len(jobs) > 1 or not outcomes[0].error or "junit" in outputs:
        for form, path in outputs.items():  # else one line says all
            rows = outcomes + means if form == "junit" else outcomes
            write_bytes(
                path, WRITERS[form](rows) if form in WRITERS else _page(rows, scorer), overwrite
            )
    return exit_code(outcomes + means)


def _page(outcomes: Sequence[Outcome], scorer: Scorer) -> bytes:
    sets, plot = scores.by_folder(outcomes), ""
    curves = {
        printable(folder or "results"): [*scores.success_rates(each, PLOTTED_RATIOS).values()]
        for folder, each in sets.items()
    }
    if any(curves.values()):
        chart = line_charts("error ratio", {"Share of pictures under it": curves}, PLOTTED_RATIOS)
        plot = data_url(chart, "png")
    means = [(f"mean {folder}".strip(), scores.means(each)) for folder, each in sets.items()]
    settings = {"max_shift": scorer.margin, "min": scorer.gates.each, "mean": scorer.gates.mean}
    more = {"notes": scores.notes(outcomes), "labels": ("Result", "Reference"), "plot": plot}
    return render_page("deblur eval", outcomes, software(), settings, means=means, **more)


def _sets(results: Sequence[Path], others: Sequence[Path], kernels: bool) -> dict[str, list[Job]]:
    """Jobs by folder of results. Files, or one folder, make one set with no name."""
    paths = [*results, *others]
    if paths.count(PIPE) > 1:
        raise SettingsError("only one input can come from the pipe")
    for path in paths:
        if (
            path != PIPE
            and path.suffix.lower() not in {*KERNEL_SUFFIXES, FLOW_SUFFIX}
            and not path.exists()
            and not is_description(str(path))
        ):
            raise FileError(f"{path}: no such file or folder")
    suffixes = KERNEL_SUFFIXES if kernels else {*PHOTO_SUFFIXES, FLOW_SUFFIX}
    indexes = {path: NameIndex(path, suffixes) for path in paths if path.is_dir()}

    def matches(result: Path) -> list[Job]:
        """One job for each reference. Folders go by name, and a missing result is a problem."""
        if result in indexes and others[0] in indexes:
            names = list_files(others[0], suffixes, leave_out=[*results, *others[1:]])
        else:
            names = [Path((others[0] if result in indexes else result).name)]
        return [match(name, result) for name in names]

    def match(name: Path, result: Path) -> Job:
        try:
            found = (indexes[p].find(name) if p in indexes else p for p in (result, *others))
            return Job(name, tuple(found))
        except FileError as error:
            return Job(name, (others[0] / name,), str(error))

    if len(results) == 1 or not any(result in indexes for result in results):
        return {"": [job for result in dict.fromkeys(results) for job in matches(result)]}
    if stray := next((result for result in results if result not in indexes), None):
        raise FileError(
            f"{stray}: {'a file among folders' if stray.exists() else 'no such folder'}"
        )
    return {str(result): matches(result) for result in results}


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
    if isinstance(blur, VaryingBlur):
        raise FileError(
            f"{path}: holds a blur that varies, and only uniform kernels can be compared"
        )
    return blur.mean(axis=2) if blur.ndim == 3 else blur
