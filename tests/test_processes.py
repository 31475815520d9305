"""The command as a process: signals, closed streams, its workers and its limits."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import psutil
import pytest
from fixtures import QUICK, blurred, files_under, save, square_or_die

from deblur_cli.batch import limits, pool
from deblur_cli.batch.executors import WorkerLostError
from deblur_cli.batch.pool import Workers
from deblur_cli.core import parallel

DEBLUR = (sys.executable, "-m", "deblur_cli")
ONE = ("nonblind", "a.jpg", "disk:2", *QUICK, "-o", "out.png")
MANY = ("nonblind", "in", "disk:2", *QUICK, "-o", "out")
# A test run in the background would hand down an ignored SIGINT.
listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
start = partial(
    subprocess.Popen, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
    process_group=0, preexec_fn=listen,
)  # fmt: skip


@pytest.fixture
def pictures(deblur, photograph):
    save("a.jpg", blurred(photograph[:64, :80]))
    Path("in").mkdir()
    for number in range(200):
        Path(f"in/{number}.jpg").hardlink_to("a.jpg")


def ending(process):
    with process:
        errors = process.communicate(timeout=120)[1]
    return process.returncode, errors


def workers_of(process):
    return [c for c in psutil.Process(process.pid).children() if "LokyProcess" in str(c.cmdline())]


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_leaves_only_whole_files(pictures, jobs):
    process = start([*DEBLUR, *MANY, "-j", jobs])
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    assert ending(process) == (130, "interrupted\n")
    written = files_under("out")
    assert 0 < len(written) < 200
    assert len(set(written.values())) == 1


def test_ctrl_c_while_a_worker_starts(pictures):
    process = start([*DEBLUR, *MANY])
    while not (workers := workers_of(process)):
        assert process.poll() is None
    while "SigCgt:\t0000000000000000" in Path(f"/proc/{workers[0].pid}/status").read_text():
        pass  # until Python's own handler, which prints a traceback, is in place
    os.killpg(process.pid, signal.SIGINT)
    assert ending(process) == (130, "interrupted\n")


@pytest.mark.parametrize("module", ["click", "numpy"])
def test_ctrl_c_during_an_import(pictures, module):
    script = f"""if True:
        import signal, sys
        from deblur_cli import __main__
        class Finder:
            def find_spec(self, name, *_):
                if name == {module!r}:
                    try:
                        signal.raise_signal(signal.SIGINT)
                    except KeyboardInterrupt as error:  # as extension modules do
                        raise ImportError from error
        sys.meta_path.insert(0, Finder())
        __main__.main()
    """
    assert ending(start([sys.executable, "-c", script, *MANY])) == (130, "interrupted\n")


def test_ctrl_c_in_a_finaliser_beside_a_busy_thread_ends_cleanly(pictures):
    script = """if True:
        import cv2, signal, threading, time, weakref
        from deblur_cli import __main__, nonblind
        del signal.SIGALRM, signal.setitimer  # as on Windows
        def interrupt():
            raise KeyboardInterrupt
        def filter_for_ever(image):
            while True:
                cv2.blur(image, (3, 3))
        def engine(image, *args, **options):
            threading.Thread(target=filter_for_ever, args=[image], daemon=True).start()
            weakref.finalize(set(), interrupt)
            for _ in range(300):
                time.sleep(0.1)
        nonblind.deconvolve = engine
        __main__.main()
    """
    assert ending(start([sys.executable, "-c", script, *ONE])) == (130, "interrupted\n")


def test_workers_end_with_a_killed_parent(pictures):
    process = start([*DEBLUR, *MANY])
    process.stdout.readline()
    assert workers_of(process)
    process.kill()
    assert ending(process)[0] == -signal.SIGKILL  # its pipes stay open while a worker lives


@pytest.mark.parametrize("redirection", [">&-", "2>&-", "<&- >&- 2>&-", "2>/dev/full"])
def test_the_work_is_done_when_no_one_listens(pictures, redirection):
    shell = ["sh", "-c", f'"$@" {redirection}', "sh"]
    code, errors = ending(start([*shell, *DEBLUR, *ONE, "-v"]))
    assert code == 0 and "Traceback" not in errors
    assert cv2.imread("out.png").shape == (64, 80, 3)


def test_a_result_for_a_closed_output_is_a_failure(pictures):
    process = start(["sh", "-c", '"$@" >&-', "sh", *DEBLUR, *ONE[:-1], "-"])
    assert ending(process) == (1, "error: -: standard output is closed\n")


def test_a_reader_that_leaves_ends_the_run_quietly(pictures):
    with start([*DEBLUR, *MANY]) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 1)


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_item_that_kills_its_worker_costs_only_itself(jobs):
    results = dict(Workers(jobs).as_completed(square_or_die, [2, -1, 3]))
    assert isinstance(results.pop(1), WorkerLostError)
    assert results == {0: 4, 2: 9}


def test_workers_are_sized_to_cores_items_and_memory(monkeypatch):
    monkeypatch.setattr(pool, "available_memory", lambda: 8_000)
    counts = [Workers(8).count(*need) for need in [(50, 10), (3, 10), (50, 3_000), (50, 9_000)]]
    assert counts == [8, 3, 2, 1]


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "5000", "memory.max": "9000",
                     "a/b/cpu.max": "max 100", "a/cpu.max": "250 100"}),
        ("4:memory:/a/b\n2:cpu,cpuacct:/c", {
            "memory/a/b/memory.limit_in_bytes": "5000", "cpu/c/cpu.cfs_quota_us": "300",
            "cpu/c/cpu.cfs_period_us": "100", "cpu/cpu.cfs_quota_us": "-1",
            "cpu/cpu.cfs_period_us": "100"}),
    ],
    ids=["v2", "v1"],
)  # fmt: skip
def test_the_tightest_of_nested_cgroups_counts(tmp_path, monkeypatch, own, files):
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda: 8)
    assert (limits.available_memory(), limits.available_cores()) == (5000, 3)


def test_the_thread_budget_holds_where_opencv_keeps_no_count(monkeypatch):
    """As OpenCV documents its macOS backend: 512 is reported, and only 0 or less can be set."""
    asked = []
    monkeypatch.setattr(parallel, "_own_budget", 0)
    monkeypatch.setattr(cv2, "getNumThreads", lambda: 512)
    monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda: 8)
    monkeypatch.setattr(cv2, "setNumThreads", asked.append)
    assert parallel.thread_count() == 8
    parallel.set_thread_budget(2)
    assert (parallel.thread_count(), asked[-1]) == (2, 0)
