"""Workers: local processes sized to cores and memory, or a Dask cluster."""

import logging
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from deblur_cli.errors import DeblurError, SettingsError
from deblur_cli.report import logs

if TYPE_CHECKING:  # core loads NumPy, which --help must not wait for
    from deblur_cli.core.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")
# joblib's configuration, and what it raises when an item has killed its worker.
Backend = tuple[dict[str, object], type[Exception]]

CONNECT_SECONDS = 15
WAIT_FOR_WORKERS_SECONDS = 60
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
BLAS_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
                  "VECLIB_MAXIMUM_THREADS")  # fmt: skip


def single_threaded_blas() -> None:
    """Call before NumPy loads. BLAS orders its sums by thread count, which would change pixels."""
    os.environ.update(dict.fromkeys(BLAS_VARIABLES, "1"))


def limit_threads(count: int) -> None:
    """Cap every pool in this process. The engines and the networks follow OpenCV's count."""
    single_threaded_blas()
    import cv2
    import pyvips
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)  # a Dask worker has loaded BLAS already
    cv2.setNumThreads(count)
    pyvips.concurrency_set(count)


def available_memory() -> int:
    import psutil

    limits = [psutil.virtual_memory().available]
    for name in CGROUP_LIMITS:  # a container sees the whole machine's memory
        with suppress(OSError, ValueError):
            limits.append(int(Path(name).read_text()))
    return int(min(limits))


class WorkerLostError(DeblurError):
    def __init__(self) -> None:
        super().__init__("its worker was killed, perhaps for lack of memory")


@dataclass(frozen=True)
class Workers:
    """`jobs` cores of this machine, or the cluster behind `scheduler`."""

    jobs: int
    scheduler: str | None = None
    threads: bool = False  # in place of local processes

    def count(self, items: int, bytes_each: int = 0) -> int:
        """How many local processes to use; 1 means this one."""
        if min(self.jobs, items) <= 1:
            return 1
        return max(1, min(self.jobs, items, available_memory() // max(bytes_each, 1)))

    def map(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        bytes_each: int = 0,
        progress: "Progress | None" = None,
        stage: str = "",
    ) -> list[Result]:
        """`work(item)` for each item, in order. Both must pickle."""
        results: dict[int, Result] = {}
        for index, result in self.as_completed(work, items, bytes_each):
            if isinstance(result, WorkerLostError):
                raise result
            results[index] = result
            if progress:
                progress(stage, len(results), len(items))
        return [results[index] for index in range(len(items))]

    def as_completed(
        self, work: Callable[[Item], Result], items: Sequence[Item], bytes_each: int = 0
    ) -> Iterator[tuple[int, Result | WorkerLostError]]:
        """Each item's index and result. An item that kills its worker costs only itself."""
        count = self.count(len(items), bytes_each)
        if self.threads:
            from deblur_cli.core.parallel import thread_map

            limit_threads(count)
            yield from enumerate(thread_map(work, items))
            return
        if count == 1 and not self.scheduler:
            yield from enumerate(map(work, items))
            return
        pending = dict(enumerate(items))
        alone = False
        while pending:
            # After a death the oldest item runs alone, which shows whether it was the cause.
            batch = dict([next(iter(pending.items()))]) if alone else dict(pending)
            try:
                for index, result in self._run(work, batch, count):
                    del pending[index]
                    yield index, result
                alone = False
            except WorkerLostError as error:
                if alone:
                    del pending[next(iter(batch))]
                    yield next(iter(batch)), error
                alone = not alone

    def _run(
        self, work: Callable[[Item], Result], batch: dict[int, Item], count: int
    ) -> Iterator[tuple[int, Result]]:
        from joblib import Parallel, delayed, parallel_config

        # joblib's advice on cancelled tasks would follow every Ctrl-C.
        warnings.filterwarnings("ignore", r"\d+ tasks", module="joblib")
        config, death = _cluster(self.scheduler) if self.scheduler else _processes(count)
        threads, level = 1 if self.scheduler else self.jobs // count, logs.package_log.level
        calls = (delayed(_in_worker)(work, *entry, threads, level) for entry in batch.items())
        try:
            with parallel_config(**config):
                yield from Parallel(return_as="generator_unordered", batch_size=1)(calls)
        except death as error:
            raise WorkerLostError from error


def _in_worker(
    work: Callable[[Item], Result], index: int, item: Item, threads: int, level: int
) -> tuple[int, Result]:
    limit_threads(threads)
    logs.log_to_stderr(level or logging.WARNING)
    return index, work(item)


def _processes(count: int) -> Backend:
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    # Ctrl-C reaches the workers too, and is the parent's to handle.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    config = {"backend": "loky", "n_jobs": count, "inner_max_num_threads": 1, **deaf}
    return config, TerminatedWorkerError


@cache
def _cluster(address: str) -> Backend:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise SettingsError(
            "--scheduler needs the extra 'cluster'; install deblur-cli[cluster]"
        ) from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
        client.wait_for_workers(1, WAIT_FOR_WORKERS_SECONDS)
    except (OSError, ValueError) as error:
        raise DeblurError(f"no Dask scheduler with workers at {address}: {error}") from error
    return {"backend": "dask", "n_jobs": -1, "client": client}, KilledWorker
