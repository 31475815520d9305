"""Workers: threads, local processes sized to cores and memory, or a Dask cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from deblur_cli.batch.limits import available_memory, limit_threads
from deblur_cli.errors import DeblurError
from deblur_cli.report import logs

if TYPE_CHECKING:  # core loads NumPy, which --help must not wait for
    from deblur_cli.core.progress import Progress


# Python handles a deferred Ctrl-C, and on Windows any, only between waits.
WAIT_SECONDS = 0.1


@dataclass(frozen=True)
class Workers:
    """`jobs` cores of this machine, or the cluster behind `scheduler`."""

    jobs: int
    scheduler: str | None = None
    threads: bool = False  # in place of local processes

    def count(self, items: int, bytes_each: int = 0) -> int:
        """How many items to work on at once on this machine."""
        return max(1, min(self.jobs, items, available_memory() // max(bytes_each, 1)))

    def map[Item, Result](
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        bytes_each: int,
        progress: Progress,
        stage: str,
    ) -> list[Result]:
        """`work(item)` for each item, in order, or the first error. Both must pickle."""
        results: dict[int, Result] = {}
        here = not self.scheduler and self.count(len(items), bytes_each) == 1
        found = enumerate(map(work, items)) if here else self._sent(work, items, bytes_each)
        for index, result in found:
            results[index] = result
            progress(stage, len(results), len(items))
        return [results[index] for index in range(len(items))]

    def as_completed[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item], bytes_each: int = 0
    ) -> Iterator[tuple[int, Result | DeblurError]]:
        """Each item's index and result. An item that kills its worker costs only itself.

        For that, even a lone worker is a process of its own.
        """
        from deblur_cli.batch.executors import SchedulerLostError, WorkerLostError
        from deblur_cli.core.parallel import thread_map

        if self.threads:
            limit_threads(self.count(len(items), bytes_each))
            yield from enumerate(thread_map(work, items))
            return
        pending, alone = dict(enumerate(items)), False
        while pending:
            # After a death the oldest item runs alone, which shows whether it was the cause.
            indexes = list(pending)[: 1 if alone else None]
            try:
                for at, result in self._sent(work, [pending[i] for i in indexes], bytes_each):
                    del pending[indexes[at]]
                    yield indexes[at], result
                alone = False
            except WorkerLostError as error:
                if alone:
                    del pending[indexes[0]]
                    yield indexes[0], error
                alone = not alone
            except SchedulerLostError as error:
                yield from dict.fromkeys(pending, error).items()
                return

    def _sent[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item], bytes_each: int
    ) -> Iterator[tuple[int, Result]]:
        from concurrent.futures import FIRST_COMPLETED, Future, wait

        from deblur_cli.batch.executors import cluster, processes

        count = self.count(len(items), bytes_each)
        threads, level = 1 if self.scheduler else self.jobs // count, logs.package_log.level
        waiting = enumerate(items)
        running: dict[Future[Any], int] = {}
        with cluster(self.scheduler) if self.scheduler else processes(count) as (submit, workers):
            while True:
                # Enough to keep every worker busy, and few enough that results do not pile up.
                for index, item in islice(waiting, 2 * workers - len(running)):
                    running[submit(partial(_in_worker, work, item, threads, level))] = index
                if not running:
                    return
                for future in wait(running, WAIT_SECONDS, FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()


def _in_worker[Item, Result](
    work: Callable[[Item], Result], item: Item, threads: int, level: int
) -> Result:
    limit_threads(threads)
    logs.log_to_stderr(level or logging.WARNING)
    return work(item)
