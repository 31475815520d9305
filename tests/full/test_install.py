"""A built wheel and a git URL, each in a clean environment, away from the checkout."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMANDS = """
--version
pair-deblur blurred/coffee.jpg noisy/coffee.jpg -o fusion.png --report pair.html
pair-deblur blurred/coffee.jpg noisy/coffee.jpg -o ogmm.png -c ogmm
blind-deblur blurred/astronaut.jpg -o blind.png --save-kernel kernel.csv
nonblind blurred/astronaut.jpg kernel.csv -o known.png -c pan2017
nonblind blurred kernels -o batch --weights text
eval blind.png sharp/astronaut.jpg --align --min-psnr 20 --report eval.html
synth sharp -o shots
learn-weights shots/noisy -o weights.yaml --steps 1 --set crop=64
"""


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_every_command_runs_from_a_read_only_install(tmp_path, source):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    pip = [tmp_path / "env/bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    subprocess.run([*pip, "install", "--no-compile", package], check=True)

    # Permissions do not stop root, but a file where each cache folder would go stops anyone.
    (installed,) = tmp_path.glob("env/lib/*/site-packages/deblur_cli")
    for folder in {path.parent for path in installed.rglob("*.py")}:
        (folder / "__pycache__").touch()
    before = snapshot(installed)
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")

    work = shutil.copytree(ROOT / "samples", tmp_path / "work")
    for line in COMMANDS.strip().splitlines():
        command = [tmp_path / "env/bin/deblur", *shlex.split(line)]
        run = subprocess.run(command, cwd=work, env=environment, capture_output=True, text=True)
        assert run.returncode == 0 and run.stdout, f"{line}\n{run.stderr}"
    assert snapshot(installed) == before
