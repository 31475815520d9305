"""Running jobs on workers and placing their results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from deblur_cli.batch.memory import worker_bytes
from deblur_cli.batch.plan import Job
from deblur_cli.batch.pool import Workers
from deblur_cli.batch.work import Outcome, Task, failure
from deblur_cli.core.progress import Progress
from deblur_cli.files.disk import PIPE, FileError, write_bytes


def run_jobs(
    task: Task, jobs: Sequence[Job], workers: Workers, progress: Progress
) -> Iterator[tuple[Job, Outcome]]:
    """Each job with its outcome, as soon as its files are in place."""
    for job in jobs:
        if job.problem:
            yield job, failure(job, FileError(job.problem))
        elif job.is_done:
            yield job, Outcome("skipped")
    to_do = [job for job in jobs if not job.problem and not job.is_done]

    if len(to_do) == 1 and (not workers.scheduler or PIPE in to_do[0].inputs):
        yield to_do[0], _placed(to_do[0], task(to_do[0], progress))
        return
    sent = [_anywhere(job) for job in to_do] if workers.scheduler else to_do
    need = worker_bytes((job.inputs[0] for job in to_do), task.max_megapixels)
    results = workers.as_completed(task, sent, need)
    progress("pictures", 0, len(to_do))
    for done, (index, outcome) in enumerate(results, 1):
        job = to_do[index]
        yield job, _placed(job, outcome) if isinstance(outcome, Outcome) else failure(job, outcome)
        progress("pictures", done, len(to_do))


def _placed(job: Job, outcome: Outcome) -> Outcome:
    try:
        for path, data in outcome.files.items():
            write_bytes(path, data)
    except FileError as error:
        return failure(job, error)
    finally:
        outcome.files.clear()  # the pool may hold on to the outcome
    return outcome


def _anywhere(job: Job) -> Job:
    """The job as a worker with another working folder can run it."""
    inputs = tuple(path.absolute() for path in job.inputs)
    return replace(job, inputs=inputs, debug_dir=job.debug_dir and job.debug_dir.absolute())
