"""A run of a command that restores: the plan, a line for each job, the summary."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from deblur_cli.batch.plan import Job, Request
from deblur_cli.batch.pool import Workers
from deblur_cli.batch.run import exit_code, run_jobs
from deblur_cli.files.disk import PIPE, write_bytes
from deblur_cli.report.logs import print_line
from deblur_cli.report.outcome import Outcome
from deblur_cli.workflows.provenance import software
from deblur_cli.workflows.restore_job import Engine, restore_job, review_job

log = logging.getLogger(__name__)

STATUS_WORDS = {
    "deblurred": "deblurred",
    "sharp": "already sharp",
    "skipped": "skipped",
    "no-kernel": "with no credible kernel",
    "failed": "failed",
}


def restore_batch(
    engine: Engine, jobs: Sequence[Job], request: Request, max_megapixels: float, workers: Workers
) -> int:
    """Run the placed `jobs`, or only show them in a dry run. Gives the exit code."""
    if request.dry_run:
        for job in jobs:
            _show_plan(request.as_json, job)
        return int(any(job.problem for job in jobs))
    request = replace(request, count=len(jobs))
    work = partial(restore_job, engine, request, max_megapixels)
    outcomes = run_jobs(work, jobs, workers, max_megapixels, partial(_show, request.as_json))
    if request.report:
        from deblur_cli.report.page import render_page

        done = {at: replace(job, is_done=False) for at, job in enumerate(jobs) if job.is_done}
        if done:
            review = partial(review_job, request, max_megapixels)
            earlier = run_jobs(review, [*done.values()], Workers(workers.jobs), max_megapixels)
            for at, outcome in zip(done, earlier, strict=True):
                outcomes[at] = outcomes[at] if outcome.error else outcome
        page = render_page(request.title, outcomes, software(), request.settings)
        write_bytes(request.report, page, request.overwrite or request.skip_existing)
    if not request.is_batch:
        return outcomes[0].exit_code
    counts = Counter(outcome.status for outcome in outcomes)
    parts = [f"{counts[key]} {words}" for key, words in STATUS_WORDS.items() if counts[key]]
    log.warning("%d picture%s: %s", len(jobs), "s" * (len(jobs) != 1), ", ".join(parts))
    for outcome in filter(lambda outcome: outcome.error, outcomes):
        log.warning("  %s: %s", STATUS_WORDS[outcome.status].removeprefix("with "), outcome.name)
    return exit_code(outcomes)


def _record(job: Job, status: str, error: str) -> dict[str, Any]:
    inputs: dict[str, Any] = dict(zip(("input", "with"), map(str, job.inputs), strict=False))
    if len(job.inputs) > 2:
        inputs["with"] = [str(path) for path in job.inputs[1:]]
    record = {**inputs, "output": None if error else str(job.output), "status": status}
    return record | ({"error": error} if error else {})


def _show_plan(as_json: bool, job: Job) -> None:
    status = "failed" if job.problem else "skipped" if job.is_done else "planned"
    if as_json:
        print_line(json.dumps(_record(job, status, job.problem)))
    elif not job.problem:
        print_line(f"{' + '.join(map(str, job.inputs))} -> {job.output}{' (exists)' * job.is_done}")
    if job.problem:
        log.error("error: %s", job.problem)


def _show(as_json: bool, job: Job, outcome: Outcome) -> None:
    if not outcome.error:
        facts = ", ".join(f"{key} {value}" for key, value in outcome.facts.items())
        log.info("%s: %s (%s)", job.inputs[0], outcome.status, facts or "its output exists")
    has_output = bool(outcome.files or job.is_done)
    if as_json:
        record = {**_record(job, outcome.status, outcome.error), **outcome.facts}
        record |= {"provenance": outcome.provenance} if outcome.provenance else {}
        print_line(json.dumps(record | ({} if has_output else {"output": None})))
    elif has_output and job.output != PIPE:
        print_line(job.output)
