"""The batch runner. Workers write no result, so their death leaves no partial one."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from deblur_cli.batch.memory import worker_bytes
from deblur_cli.batch.plan import Job
from deblur_cli.batch.pool import Workers
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.errors import DeblurError, NoCredibleKernelError
from deblur_cli.files.disk import PIPE, FileError, is_special, write_bytes
from deblur_cli.report.logs import progress_bar, subject
from deblur_cli.report.outcome import Outcome

log = logging.getLogger(__name__)

Work = Callable[[Job, Progress], Outcome]


def run_jobs(
    work: Work,
    jobs: Sequence[Job],
    workers: Workers,
    max_megapixels: float,
    show: Callable[[Job, Outcome], None] | None = None,
) -> list[Outcome]:
    """The outcome of each job, in order. `show` gets it as soon as its files are in place."""
    outcomes = {}
    with (
        progress_bar() as progress,
        closing(_results(work, jobs, workers, max_megapixels, progress)) as results,  # ends workers
    ):
        for job, result in results:
            outcome = _placed(job, result) if isinstance(result, Outcome) else _failure(job, result)
            if outcome.error:
                log.error("error: %s", outcome.error)
            elif outcome.message:
                level = logging.ERROR if outcome.exit_code else logging.WARNING
                log.log(level, "%s: %s", job.inputs[0], outcome.message)
            if show:
                show(job, outcome)
            outcome.files.clear()  # the pool may hold on to the outcome
            outcomes[job] = replace(outcome, name=str(job.name))
    return [outcomes[job] for job in jobs]


def exit_code(outcomes: Sequence[Outcome]) -> int:
    """Of a batch: a failure outranks a missed threshold or a missing kernel."""
    failed = any(outcome.status == "failed" for outcome in outcomes)
    return 1 if failed else max(outcome.exit_code for outcome in outcomes)


def _results(
    work: Work, jobs: Sequence[Job], workers: Workers, max_megapixels: float, progress: Progress
) -> Generator[tuple[Job, Outcome | Exception]]:
    for job in jobs:
        if job.problem or job.is_done:
            yield job, FileError(job.problem) if job.problem else Outcome("skipped")
    to_do = [job for job in jobs if not job.problem and not job.is_done]
    is_piped = any(path == PIPE or is_special(path) for path in jobs[0].inputs)
    if len(to_do) == len(jobs) == 1 and (is_piped or not workers.scheduler):
        yield jobs[0], _attempt(work, jobs[0], progress)
        return
    sent = [_anywhere(job) for job in to_do] if workers.scheduler else to_do
    need = worker_bytes((job.inputs[0] for job in to_do), max_megapixels, _most_inputs(to_do))
    progress("pictures", 0, len(to_do))
    results = workers.as_completed(partial(_attempt, work), sent, need)
    for done, (index, result) in enumerate(results, 1):
        yield to_do[index], result
        progress("pictures", done, len(to_do))


def _most_inputs(jobs: Sequence[Job]) -> int:
    return max((len(job.inputs) for job in jobs), default=1)


def _attempt(work: Work, job: Job, progress: Progress = no_progress) -> Outcome:
    token = subject.set(str(job.inputs[0]))
    try:
        return work(job, progress)
    except Exception as error:  # whatever one file does, the rest of a batch goes on
        return _failure(job, error)
    finally:
        subject.reset(token)


def _failure(job: Job, error: Exception) -> Outcome:
    if isinstance(error, MemoryError):
        error = DeblurError("out of memory; try --jobs 1 or --preview")
    elif not isinstance(error, DeblurError):
        log.debug("traceback:", exc_info=error)
        detail = " ".join(str(error).split())
        error = DeblurError(f"unexpected {type(error).__name__}: {detail} (-v shows where)")
    message = str(error) if isinstance(error, FileError) else f"{job.inputs[0]}: {error}"
    status = "no-kernel" if isinstance(error, NoCredibleKernelError) else "failed"
    return Outcome(status, error.facts, error=message, exit_code=error.exit_code)


def _placed(job: Job, outcome: Outcome) -> Outcome:
    try:
        for path, data in outcome.files.items():
            write_bytes(path, data, job.overwrite)
    except DeblurError as error:
        return _failure(job, error)
    return outcome


def _anywhere(job: Job) -> Job:
    """The job as a worker with another working folder can run it."""
    inputs = tuple(path.absolute() for path in job.inputs)
    debug_dir, mask = (path and path.absolute() for path in (job.debug_dir, job.mask))
    return replace(job, inputs=inputs, debug_dir=debug_dir, mask=mask)
