"""The cores and memory that this process may use, and keeping its libraries within them."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
BLAS_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
                  "VECLIB_MAXIMUM_THREADS")  # fmt: skip


def single_threaded_blas() -> None:
    """Call before NumPy loads. BLAS orders its sums by thread count, which would change pixels."""
    os.environ.update(dict.fromkeys(BLAS_VARIABLES, "1"))


def limit_threads(count: int) -> None:
    """Cap every pool in this process."""
    single_threaded_blas()
    import pyvips
    from threadpoolctl import threadpool_limits

    from deblur_cli.core.parallel import set_thread_budget

    threadpool_limits(1)  # a Dask worker has loaded BLAS already
    set_thread_budget(count)
    pyvips.concurrency_set(count)


def available_memory() -> int:
    import psutil

    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return int(min([psutil.virtual_memory().available, *(size for (size,) in limits)]))


def available_cores() -> int:
    import cv2

    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    shares = (math.ceil(quota / period) for quota, period in quotas if quota > 0)
    return min([cv2.getNumberOfCPUs(), *shares])


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in the named files, for this process's cgroup and each one above it.

    cgroup v1 has a tree for each `controller`; v2 has one tree, and calls it "".
    """
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for folder in (CGROUP_ROOT / controller / group for group in (own, *own.parents)):
                with suppress(OSError, ValueError):  # hidden by a container, or "max"
                    yield [int(n) for name in names for n in (folder / name).read_text().split()]
