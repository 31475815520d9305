"""Batches and learning on a real Dask scheduler with worker processes, on loopback."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from fixtures import QUICK, blurred, files_under, save

DEBLUR = (sys.executable, "-m", "deblur_cli")


@pytest.fixture
def cluster(request, tmp_path_factory):
    """The scheduler's address and the processes, its own last. They run in another folder."""
    folder = tmp_path_factory.mktemp("cluster")
    processes, workers = [], getattr(request, "param", 2)

    def start(*args):
        command = [sys.executable, "-m", "dask", *args, "--host", "127.0.0.1", "--no-dashboard"]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        listing = folder / "scheduler.json"
        start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0",
              "--scheduler-file", listing)  # fmt: skip
        while not (listing.exists() and listing.read_text().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.1)
        address = json.loads(listing.read_text())["address"]
        for _ in range(workers):
            start("worker", address, "--nthreads", "1", "--no-nanny")
        with Client(address) as client:
            client.wait_for_workers(workers, timeout=120)
        yield address, processes[::-1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def shoot(deblur, photograph):
    for index in range(24):
        save(f"in/{index}.png", blurred(np.roll(photograph, 9 * index, axis=1)))


@pytest.mark.parametrize("lose_a_worker", [False, True])
def test_a_batch_gives_the_same_files_as_a_local_run(deblur, cluster, shoot, lose_a_worker):
    address, workers = cluster
    batch = ("nonblind", "in", "disk:2")
    command = [*DEBLUR, *batch, "-o", "remote", "--scheduler", address]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        if lose_a_worker:
            workers[0].kill()
            assert len(files_under("remote")) < 24
        run.communicate(timeout=300)
    assert run.returncode == 0
    assert deblur(*batch, "-o", "local", "-j", "1").exit_code == 0
    assert files_under("remote") == files_under("local")


def test_a_bad_file_costs_only_itself(cluster, shoot):
    Path("in/3.png").write_text("not a picture")
    command = [*DEBLUR, "nonblind", "in", "disk:2", *QUICK, "-o", "out", "--scheduler", cluster[0]]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 1 and "failed: 3.png" in run.stderr
    assert len(files_under("out")) == 23


@pytest.mark.parametrize("cluster", [1], indirect=True)
def test_a_lone_worker_with_one_thread_does_the_work(cluster, shoot):
    script = "from deblur_cli import __main__, nonblind; del nonblind.deconvolve; __main__.main()"
    batch = ("nonblind", "in", "disk:2", *QUICK, "-o", "out", "--scheduler", cluster[0])
    subprocess.run([sys.executable, "-c", script, *batch], check=True, timeout=300)
    assert len(files_under("out")) == 24


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_lost_scheduler_leaves_a_summary_and_a_report(cluster, shoot, ending):
    address, processes = cluster
    batch = ("nonblind", "in", "disk:2", "-o", "out", "--report", "page.html")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*DEBLUR, *batch, "--scheduler", address], **pipes) as run:
        run.stdout.readline()
        getattr(processes[-1], ending)()
        errors = run.communicate(timeout=120)[1]
    done = len(files_under("out"))
    assert run.returncode == 1 and "Traceback" not in errors, errors
    assert f"24 pictures: {done} deblurred, {24 - done} failed" in errors
    assert "was lost" in Path("page.html").read_text()


def test_learning_gives_the_same_weights_as_a_local_run(deblur, cluster, photograph):
    for index in range(4):
        save(f"sharp/{index}.png", np.roll(photograph, 40 * index, axis=1))
    learn = ("learn-weights", "sharp", "--set", "learning.steps=2", "--set", "learning.crop=96")
    command = [*DEBLUR, *learn, "-o", "remote.yaml", "--scheduler", cluster[0]]
    subprocess.run(command, check=True, timeout=300)
    assert deblur(*learn, "-o", "local.yaml", "-j", "1").exit_code == 0
    assert Path("remote.yaml").read_text() == Path("local.yaml").read_text()
