"""Where work is sent: processes on this machine, or a Dask cluster."""

import logging
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from deblur_cli.errors import DeblurError, SettingsError

# Sends a call to a worker.
Submit = Callable[[Callable[[], Any]], Future[Any]]

CONNECT_SECONDS = 15
WAIT_FOR_WORKERS_SECONDS = 60
WATCH_PARENT_SECONDS = 0.25


class WorkerLostError(DeblurError):
    def __init__(self) -> None:
        super().__init__("its worker was killed, perhaps for lack of memory")


class SchedulerLostError(DeblurError):
    """No further work can run."""


@contextmanager
def processes(count: int) -> Iterator[tuple[Submit, int]]:
    """`count` workers, which are kept for the next use unless this one ends in an error."""
    from joblib.externals.loky import BrokenProcessPool, get_reusable_executor

    # loky replaces a worker whose memory has grown, as it does on a larger picture.
    warnings.filterwarnings("ignore", "A worker stopped while")
    start = {"initializer": _start_worker, "initargs": (os.getpid(), Path.cwd())}
    executor = get_reusable_executor(count, timeout=None, **start)
    latest: deque[Future[Any]] = deque(maxlen=1)

    def submit(call: Callable[[], Any]) -> Future[Any]:
        with _ctrl_c_held_back():
            latest.append(executor.submit(call))
        return latest[0]

    try:
        yield submit, count
    except BrokenProcessPool as error:
        raise WorkerLostError from error
    except BaseException:
        # loky's manager thread dies with a traceback if it has yet to pick up a call.
        for _ in range(100):
            if latest and not (latest[0].running() or latest[0].done()):
                time.sleep(0.01)
        executor.shutdown(kill_workers=True)
        # It frees a semaphore as it ends, and an exit before that prints a warning.
        for thread in threading.enumerate():
            if thread.name == "QueueFeederThread":
                thread.join(1)
        raise


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """A new worker inherits the mask, so Ctrl-C cannot reach it while Python starts."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(parent: int, folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    os.chdir(folder)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_PARENT_SECONDS)
    os._exit(1)


@contextmanager
def cluster(address: str) -> Iterator[tuple[Submit, int]]:
    """The scheduler at `address`, and its number of worker threads."""
    client = _client(address)
    from distributed import KilledWorker

    def submit(call: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        client.submit(call, pure=False).add_done_callback(partial(_pass_on, future))
        return future

    try:
        yield submit, max(1, sum(client.nthreads().values()))
    except KilledWorker as error:
        raise WorkerLostError from error
    except Exception as error:
        # Dask reports a lost scheduler in several ways, among them a bare Exception.
        if client.status == "running" and not isinstance(error, CancelledError | OSError):
            raise
        raise SchedulerLostError(f"the Dask scheduler at {address} was lost") from error


def _pass_on(future: Future[Any], finished: Any) -> None:
    """Dask's own executor leaves its future pending for ever if fetching the result fails."""
    try:
        future.set_result(finished.result())
    except BaseException as error:  # asyncio's cancellation is no Exception
        future.set_exception(error if isinstance(error, Exception) else CancelledError())


@cache
def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise SettingsError(
            "--scheduler needs the extra 'cluster'; install deblur-cli[cluster]"
        ) from error
    for name in ("distributed", "distributed.client", "tornado"):  # they log a loss as tracebacks
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
        client.wait_for_workers(1, WAIT_FOR_WORKERS_SECONDS)
    except (OSError, ValueError) as error:
        raise DeblurError(f"no Dask scheduler with workers at {address}: {error}") from error
    return client
