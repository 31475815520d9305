"""What pair-deblur, blind-deblur and nonblind share: their output options, and the run itself."""

import json
import logging
import os
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deblur_cli.batch.plan import Destination, Job, place_outputs
from deblur_cli.batch.pool import Workers
from deblur_cli.commands.options import PATH, bundle, overwrite_option, settings_files
from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import PIPE, write_bytes
from deblur_cli.files.photo.formats import FORMATS
from deblur_cli.report.logs import progress_bar
from deblur_cli.settings.model import Settings

if TYPE_CHECKING:
    from deblur_cli.batch.work import Engine, Outcome

log = logging.getLogger(__name__)

RESTORING_FLAGS = ("nonblind.final_prior", "nonblind.tone", "nonblind.smoothness", "weights")
STATUS_WORDS = {
    "deblurred": "deblurred",
    "sharp": "already sharp",
    "skipped": "skipped",
    "no-kernel": "with no credible kernel",
    "failed": "failed",
}


@dataclass(frozen=True)
class Request:
    """How the user wants the run carried out and reported."""

    destination: Destination
    as_json: bool
    dry_run: bool
    preview: bool
    preview_at: tuple[int, int] | None

    def also_writing(self, kernel: Path | None = None, debug_dir: Path | None = None) -> "Request":
        return replace(
            self, destination=replace(self.destination, kernel=kernel, debug_dir=debug_dir)
        )


def _request(
    as_json: bool, dry_run: bool, preview: bool, preview_at: str | None, output: str, **where: Any
) -> Request:
    destination = Destination(Path(output), output.endswith(("/", os.sep)), **where)
    if destination.report == PIPE:
        raise SettingsError("--report needs a file name")
    if as_json and destination.output == PIPE:
        raise SettingsError("--json and -o - both need standard output")
    if destination.output == PIPE and sys.stdout.isatty():
        raise SettingsError("-o - would print an image on the terminal; redirect it")
    try:
        x, y = map(int, (preview_at or "0,0").split(","))
    except ValueError:
        raise SettingsError(f"--preview-at {preview_at}: expected X,Y in pixels") from None
    centre = (x, y) if preview_at else None
    return Request(destination, as_json, dry_run, preview or bool(centre), centre)


output_options = bundle(
    "request",
    _request,
    click.option("-o", "--output", type=click.Path(readable=False), required=True,
                 help="The result: a file, a folder, or - for a pipe."),
    click.option("--format", "format_name", type=click.Choice(list(FORMATS), case_sensitive=False),
                 help="Format for a folder or a pipe (default: the input's)."),
    overwrite_option,
    click.option("--skip-existing", is_flag=True, help="Resume: leave finished pictures alone."),
    click.option("--dry-run", is_flag=True, help="Show what would go where, and stop."),
    click.option("--preview", is_flag=True, help="Run only the middle 1024x1024, at full size."),
    click.option("--preview-at", metavar="X,Y", help="Preview around this pixel."),
    click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each picture."),
    click.option("--report", type=PATH, metavar="FILE.html", help="Write a before/after page."),
)  # fmt: skip


def run(
    engine: "Engine",
    jobs: Sequence[Job],
    source: Path,
    request: Request,
    settings: Settings,
    workers: Workers,
) -> None:
    """Run the jobs that were found in `source`, report each, and exit with the right code."""
    from deblur_cli.batch.run import run_jobs
    from deblur_cli.batch.work import Task

    to = request.destination
    is_batch = jobs[0].inputs[0] != source
    jobs = place_outputs(jobs, to, is_batch, [source, *settings_files(settings)])
    if request.dry_run:
        for job in jobs:
            _show_plan(job, request.as_json)
        raise SystemExit(int(any(job.problem for job in jobs)))

    task = Task(
        engine,
        settings.max_megapixels,
        to.format_name,
        request.preview,
        request.preview_at,
        for_report=bool(to.report),
    )
    outcomes: dict[Job, Outcome] = {}
    with progress_bar() as progress:
        for job, outcome in run_jobs(task, jobs, workers, progress):
            outcomes[job] = outcome
            _show_outcome(job, outcome, request.as_json)
    outcomes = {job: outcomes[job] for job in jobs}  # workers finish in any order
    if to.report:
        _write_report(to.report, outcomes)
    if not is_batch:
        raise SystemExit(outcomes[jobs[0]].exit_code)
    raise SystemExit(_summarise(outcomes))


def _record(job: Job, status: str, error: str) -> dict[str, Any]:
    record: dict[str, Any] = {"input": str(job.inputs[0])}
    if job.inputs[1:]:
        record["with"] = str(job.inputs[1])
    record |= {"output": None if error else str(job.output), "status": status}
    return record | ({"error": error} if error else {})


def _show_plan(job: Job, as_json: bool) -> None:
    status = "failed" if job.problem else "skipped" if job.is_done else "planned"
    if as_json:
        click.echo(json.dumps(_record(job, status, job.problem)))
    elif not job.problem:
        inputs = " + ".join(map(click.format_filename, job.inputs))
        click.echo(f"{inputs} -> {click.format_filename(job.output)}{' (exists)' * job.is_done}")
    if job.problem:
        log.error("error: %s", job.problem)


def _show_outcome(job: Job, outcome: "Outcome", as_json: bool) -> None:
    if outcome.error:
        log.error("error: %s", outcome.error)
    elif outcome.status == "sharp":
        log.warning("%s: already sharp, so it is left unchanged", job.inputs[0])
    else:
        facts = ", ".join(f"{key} {value}" for key, value in outcome.facts.items())
        log.info("%s: %s (%s)", job.inputs[0], outcome.status, facts or "its output exists")
    if as_json:
        click.echo(json.dumps(_record(job, outcome.status, outcome.error) | outcome.facts))
    elif not outcome.error and job.output != PIPE:
        click.echo(click.format_filename(job.output))


def _write_report(path: Path, outcomes: dict[Job, "Outcome"]) -> None:
    from deblur_cli.report.page import Entry, render_page

    entries = [
        Entry(
            str(job.name), {"status": result.status, **result.facts}, result.pictures, result.error
        )
        for job, result in outcomes.items()
    ]
    write_bytes(path, render_page(f"deblur {click.get_current_context().info_name}", entries))


def _summarise(outcomes: dict[Job, "Outcome"]) -> int:
    counts = Counter(outcome.status for outcome in outcomes.values())
    parts = [
        f"{counts[status]} {words}" for status, words in STATUS_WORDS.items() if counts[status]
    ]
    log.warning("%d picture%s: %s", len(outcomes), "s" * (len(outcomes) != 1), ", ".join(parts))
    for job, outcome in outcomes.items():
        if outcome.error:
            log.warning("  %s: %s", STATUS_WORDS[outcome.status].removeprefix("with "), job.name)
    return 1 if counts["failed"] else 4 if counts["no-kernel"] else 0
