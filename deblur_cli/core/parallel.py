"""Threads. Every pool follows one budget, which is OpenCV's thread count where that can be set."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2

from deblur_cli.core.progress import Progress, no_progress

_worker = threading.local()
_own_budget = 0  # in force only where OpenCV keeps no count


def set_thread_budget(count: int) -> None:
    """Let the engines, the networks and OpenCV use at most `count` threads in this process."""
    global _own_budget
    cv2.setNumThreads(count)
    _own_budget = count if cv2.getNumThreads() != count else 0
    if _own_budget:  # on macOS, OpenCV's pool can only be turned off (0) or on (-1)
        cv2.setNumThreads(0 if count < cv2.getNumberOfCPUs() else -1)


def thread_count() -> int:
    """The threads that the caller may use: one, if it is already a worker of `thread_map`."""
    if getattr(_worker, "busy", False):
        return 1
    return _own_budget or max(1, min(cv2.getNumThreads(), cv2.getNumberOfCPUs()))  # macOS says 512


def thread_map[Item, Result](
    work: Callable[[Item], Result],
    items: Sequence[Item],
    progress: Progress = no_progress,
    stage: str = "",
) -> Iterator[Result]:
    """Yield `work(item)` in order, so that sums do not depend on the number of threads."""
    threads = min(thread_count(), len(items))
    results = _on_threads(work, items, threads) if threads > 1 else map(work, items)
    for done, result in enumerate(results, 1):
        progress(stage, done, len(items))
        yield result


def _on_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "busy", True))
    try:
        # Few results wait, since a tile's is large.
        yield from pool.map(work, items, buffersize=2 * threads)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
