"""Folders in and out, and the pool of workers."""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from fixtures import KERNEL, QUICK, blurred, files_under, save, square_or_die

from deblur_cli.batch import pool
from deblur_cli.batch.pool import WorkerLostError, Workers

NAMES = ["A.JPG", "day 2/[1] 写真.png", "day 2/deep/c.tiff"]
COMMAND = ("nonblind", "in", "k.csv", *QUICK)


@pytest.fixture
def shoot(deblur, photograph):
    for index, name in enumerate(NAMES):
        save(Path("in", name), blurred(photograph[:64, 60 * index :][:, :80]))
    for name in ("notes.txt", "._A.JPG", "Thumbs.db", ".cache/x.png", "@eaDir/x.jpg"):
        Path("in", name).parent.mkdir(exist_ok=True)
        Path("in", name).write_text("litter")
    np.savetxt("k.csv", KERNEL)


def statuses(result):
    records = map(json.loads, result.stdout.splitlines())
    return {record["input"].removeprefix("in/"): record["status"] for record in records}


def test_a_folder_gives_the_same_tree_whatever_the_jobs(deblur, shoot):
    command = [sys.executable, "-m", "deblur_cli", *COMMAND, "-o", "two", "-j", "2"]
    subprocess.run(command, check=True)
    assert deblur(*COMMAND, "-o", "one", "-j", "1").exit_code == 0
    assert sorted(files_under("one")) == NAMES
    assert files_under("one") == files_under("two")


def test_a_bad_file_costs_only_itself_and_the_run_resumes(deblur, shoot):
    whole = Path("in/A.JPG").read_bytes()
    Path("in/A.JPG").write_bytes(whole[:900])
    first = deblur(*COMMAND, "-o", "out", "-j", "1", "--json", "--report", "page.html")
    assert first.exit_code == 1
    assert statuses(first) == dict(zip(NAMES, ["failed", "deblurred", "deblurred"], strict=True))
    assert first.stderr.endswith("3 pictures: 2 deblurred, 1 failed\n  failed: A.JPG\n")
    assert "cut off" in Path("page.html").read_text()

    Path("in/A.JPG").write_bytes(whole)
    assert deblur(*COMMAND, "-o", "out").exit_code == 2
    second = deblur(*COMMAND, "-o", "out", "--json", "--skip-existing")
    assert second.exit_code == 0
    assert statuses(second) == dict(zip(NAMES, ["deblurred", "skipped", "skipped"], strict=True))


def test_results_inside_the_input_folder_never_become_inputs(deblur, shoot):
    for _ in range(2):
        deblur(*COMMAND, "-o", "in/sharp", "-j", "1", "--skip-existing")
    assert sorted(files_under("in/sharp")) == NAMES


def test_clashes_are_caught_before_any_work(deblur, shoot):
    save("in/a.png", np.zeros((8, 8), np.float32))
    before = files_under(".")
    causes = {
        (
            "-o",
            "out",
            "--format",
            "png",
        ): "in/A.JPG and in/a.png would both be written to out/a.png",
        ("-o", "in", "--overwrite"): "never replaced",
        ("-o", "out.png"): "need a folder",
    }
    for args, cause in causes.items():
        result = deblur(*COMMAND, *args)
        assert result.exit_code == 2 and cause in result.stderr
    assert files_under(".") == before


def test_a_folder_of_kernels_is_matched_by_name(deblur, shoot):
    Path("kernels").mkdir()
    np.save("kernels/a.npy", KERNEL)
    result = deblur("nonblind", "in", "kernels", *QUICK, "-o", "out", "--json")
    assert statuses(result) == dict(zip(NAMES, ["deblurred", "failed", "failed"], strict=True))


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_leaves_only_whole_files(deblur, shoot, jobs):
    for number in range(200):
        Path(f"in/{number}.jpg").hardlink_to("in/A.JPG")
    command = [sys.executable, "-m", "deblur_cli", *COMMAND, "-o", "out", "-j", jobs]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A test run in the background would hand down an ignored SIGINT.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, text=True, process_group=0, preexec_fn=listen, **pipes
    ) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        errors = process.communicate()[1]
    assert (process.returncode, errors) == (130, "interrupted\n")
    written = files_under("out")
    assert 0 < len(written) < 200
    assert len(set(written.values())) == 1


def test_ctrl_c_in_a_finaliser_beside_a_busy_thread_ends_cleanly(deblur, shoot):
    script = """if True:
        import cv2, threading, time, weakref
        from deblur_cli import __main__, nonblind
        def interrupt():
            raise KeyboardInterrupt
        def filter_for_ever(image):
            while True:
                cv2.blur(image, (3, 3))
        def engine(image, *args):
            threading.Thread(target=filter_for_ever, args=[image], daemon=True).start()
            weakref.finalize(set(), interrupt)
            for _ in range(300):
                time.sleep(0.1)
        nonblind.deconvolve = engine
        __main__.main()
    """
    command = [sys.executable, "-c", script, "nonblind", "in/A.JPG", "k.csv", "-o", "out.png"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (130, "interrupted\n")


def test_an_item_that_kills_its_worker_costs_only_itself():
    results = dict(Workers(2).as_completed(square_or_die, [-1, 2, 3]))
    assert isinstance(results.pop(0), WorkerLostError)
    assert results == {1: 4, 2: 9}


def test_workers_are_sized_to_cores_items_and_memory(monkeypatch):
    monkeypatch.setattr(pool, "available_memory", lambda: 8_000)
    counts = [Workers(8).count(*need) for need in [(50, 10), (3, 10), (50, 3_000), (50, 9_000)]]
    assert counts == [8, 3, 2, 1]


def test_a_cluster_without_its_extra_says_what_to_install(deblur, shoot, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = deblur(*COMMAND, "-o", "out", "--scheduler", "unused")
    assert result.exit_code == 2 and "deblur-cli[cluster]" in result.stderr


def test_an_unreadable_subfolder_costs_only_itself(deblur, tmp_path, photograph, monkeypatch):
    (tmp_path / "in" / "locked").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "in" / "a.png"), (photograph[:48, :48] * 255).astype("uint8"))
    scandir = os.scandir

    def guarded(path):  # permissions do not stop root
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    result = deblur("nonblind", "in", "disk:1", "-o", "out", "-j", 1)
    assert result.exit_code == 1
    assert "failed: locked" in result.stderr
    assert (tmp_path / "out" / "a.png").exists()
