"""Threads. OpenCV's thread count is the one budget that every pool follows."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import cv2

from deblur_cli.core.progress import Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def thread_count() -> int:
    """The threads that the caller may use: one, if it is already a worker of `thread_map`."""
    return 1 if getattr(_worker, "busy", False) else max(1, cv2.getNumThreads())


def thread_map(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    progress: Progress = no_progress,
    stage: str = "",
) -> Iterator[Result]:
    """Yield `work(item)` in order, so that sums do not depend on the number of threads."""
    threads = min(thread_count(), len(items))
    results: Iterator[Result] = map(work, items)
    if threads > 1:
        from joblib import Parallel, delayed  # slow to import, and small pictures never need it

        def work_alone(item: Item) -> Result:
            _worker.busy = True
            return work(item)

        pool = Parallel(threads, backend="threading", return_as="generator")
        results = pool(delayed(work_alone)(item) for item in items)
    for done, result in enumerate(results, 1):
        progress(stage, done, len(items))
        yield result
