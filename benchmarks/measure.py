"""Timing commands and calls, and printing tables as they are measured."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

OUTPUT = Path("build/bench/output")
SAMPLE_SECONDS = 0.2
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class CommandError(Exception):
    """The command's last line of output."""


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    gigabytes: float
    output: str


def _tree_bytes(pid):
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        return sum(p.memory_info().rss for p in (root, *root.children(recursive=True)))
    return 0


def run(module, *args, program=None):
    """Run `python -m module args`, or `program args`, with an empty OUTPUT folder to write to.

    Memory is the exact peak of the largest process, or the sampled sum over workers if higher.
    """
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir(parents=True)
    samples, finished = [0], threading.Event()

    def sample(pid):
        while not finished.wait(SAMPLE_SECONDS):
            samples.append(_tree_bytes(pid))

    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        command = [*([program] if program else [sys.executable, "-m", module]), *map(str, args)]
        # Version 0.1.0 leaves ONNX Runtime's telemetry on.
        environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        threading.Thread(target=sample, args=(process.pid,), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        finished.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read().strip()
    if process.returncode:
        last_line = output.rpartition("\n")[2]
        raise CommandError(f"exit {process.returncode}: {last_line}")
    peak = max(usage.ru_maxrss * RSS_UNIT, *samples)
    return Usage(seconds, usage.ru_utime + usage.ru_stime, peak / 1e9, output)


def timed(function, *args):
    """Seconds and result of one call."""
    started = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - started, result


def warm_seconds(function, *args, repeats=5):
    """The best of a few calls, which leaves out loading and compiling."""
    return min(timed(function, *args)[0] for _ in range(repeats))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")
