"""No route to the networks leaves anything in the home folder. The network is cut off throughout.

With its telemetry on, ONNX Runtime stores a device identifier and a queue of events there.
"""

import os
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest
from fixtures import blurred, save

OFFLINE = ["unshare", "--map-root-user", "--net", sys.executable]
COMMAND = ["-m", "deblur_cli", "nonblind", "in", "disk:2", "-o", "out", "--final-prior", "learned"]
API = """
import deblur_cli as deblur, sys
photo = deblur.read_photo("in/0.png")
result = deblur.deconvolve(photo.pixels, deblur.read_kernel("disk:2").blur)
assert "onnxruntime" in sys.modules
deblur.write_photo("out/0.png", photo.with_pixels(result.image))
"""
CLUSTER = f"""
import fcntl, socket, struct, subprocess, sys
from distributed import Client, LocalCluster
SIOCSIFFLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP))
cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
with cluster, Client(cluster) as client:
    address = cluster.scheduler_address
    subprocess.run([sys.executable, *{COMMAND}, "--scheduler", address], check=True)
    assert any(client.run(lambda: "onnxruntime" in sys.modules).values())
"""
ROUTES = {
    "command": [*COMMAND, "--jobs", "1"],
    "workers": [*COMMAND, "--jobs", "2"],
    "api": ["-c", API],
    "cluster": ["-c", CLUSTER],
    "training": ["-m", "deblur_cli.learning.networks", "refiner", "--photos", "photos",
                 "--steps", "1", "--batch", "1", "--output", "out"],
}  # fmt: skip


@pytest.mark.parametrize("route", ROUTES)
def test_an_empty_home_stays_empty(tmp_path, photograph, route):
    if not shutil.which("unshare") or subprocess.run([*OFFLINE, "-c", ""]).returncode:
        pytest.skip("needs Linux's network namespaces")
    for index in range(4):
        save(tmp_path / f"in/{index}.png", blurred(photograph))
    for folder in ("home", "photos"):
        (tmp_path / folder).mkdir()
    shutil.copy(files("skimage") / "data" / "astronaut.png", tmp_path / "photos")

    # Nothing inherited may turn the telemetry off, or move the cache.
    environment = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"]}
    environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    subprocess.run([*OFFLINE, *ROUTES[route]], cwd=tmp_path, env=environment, check=True)
    assert any((tmp_path / "out").iterdir())
    assert list((tmp_path / "home").rglob("*")) == []
