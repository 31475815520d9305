"""Threads. OpenCV's thread count is the one budget that every pool follows."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import cv2

from deblur_cli.core.progress import Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    return max(1, cv2.getNumThreads())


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

        pool = Parallel(threads, backend="threading", return_as="generator")
        results = pool(delayed(work)(item) for item in items)
    for done, result in enumerate(results, 1):
        progress(stage, done, len(items))
        yield result
