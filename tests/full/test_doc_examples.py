"""Every `deblur` example of the manual runs, in the order of its page."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster
from fixtures import camera_exif, save

from deblur_cli import read_photo

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "samples/README.md", *sorted(ROOT.glob("docs/*.md"))]
# A line of its own, a whole command within a sentence, or the call that sets up completion.
EXAMPLE = re.compile(
    r"^deblur (?:\\\n|.)+|(?<=`)deblur [^`]* -o [^`]*|_DEBLUR_COMPLETE=\w+ deblur", re.MULTILINE
)
SYNOPSIS = re.compile(r"deblur \S+ +[A-Z_]+[ .]")


def examples(page):
    found = EXAMPLE.findall(page.read_text("utf-8"))
    return [command for command in found if not SYNOPSIS.match(command)]


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory):
    """The samples, and a file for each name that the manual leaves to the reader."""
    folder = tmp_path_factory.mktemp("reader")
    shutil.copytree(ROOT / "samples", folder / "samples")
    sharp, blurred, noisy = (
        read_photo(ROOT / f"samples/{kind}/astronaut.jpg").pixels
        for kind in ("sharp", "blurred", "noisy")
    )
    names = "long.jpg shaken.jpg shaken.png blurred.png soft.tif page.jpg shoot/a.jpg"
    for name in names.split():
        save(folder / name, blurred)
    save(folder / "short.jpg", noisy)
    for number, shot in enumerate((blurred, noisy, np.roll(noisy, 3, 0)), 1):
        save(folder / f"{number}.jpg", shot)
    save(folder / "street.jpg", np.pad(blurred, ((400, 0), (750, 0), (0, 0)), "edge"))
    save(folder / "DCIM/1.jpg", blurred, exif=camera_exif(seconds=0.5))
    save(folder / "DCIM/2.jpg", noisy, exif=camera_exif(seconds=0.02))
    for pictures in ("BSDS500/train", "build/pages"):
        save(folder / pictures / "a.png", sharp[:256, 128:384])
    shutil.copy(ROOT / "samples/kernels/astronaut.png", folder / "kernel.png")
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda p: str(p.relative_to(ROOT))
)
def test_the_examples_run(page, readers_folder, tmp_path):
    shutil.copytree(readers_folder, tmp_path, dirs_exist_ok=True)
    shell = 'deblur() { "$PYTHON" -m deblur_cli "$@"; }; '
    for command in examples(page):
        with ExitStack() as stack:
            if "--scheduler" in command:
                loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
                cluster = LocalCluster(n_workers=2, threads_per_worker=1, **loopback)
                address = stack.enter_context(cluster).scheduler_address
                command = re.sub(r"--scheduler[ =]\S+", f"--scheduler {address}", command)
            run = subprocess.run(
                ["bash", "-c", shell + command],
                cwd=tmp_path,
                env=os.environ | {"PYTHON": sys.executable},
                capture_output=True,
                text=True,
            )
        assert run.returncode == 0 and run.stdout, f"{command}\n{run.stderr}"


def test_the_examples_are_found():
    commands = [command for page in PAGES for command in examples(page)]
    for sign in ("\\\n", "--scheduler", "DCIM", "_DEBLUR_COMPLETE", "deblur eval"):
        assert any(sign in command for command in commands)
