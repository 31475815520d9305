"""A wheel, a git URL and the lowest declared versions, each in a clean environment."""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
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


def new_environment(folder):
    """Gives the command for its pip."""
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    return [folder / "env/bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]


def run_commands(folder):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment["XDG_CACHE_HOME"] = str(folder / "cache")
    work = shutil.copytree(ROOT / "samples", folder / "work")
    for line in COMMANDS.strip().splitlines():
        command = [folder / "env/bin/deblur", *shlex.split(line)]
        run = subprocess.run(command, cwd=work, env=environment, capture_output=True, text=True)
        assert run.returncode == 0 and run.stdout, f"{line}\n{run.stderr}"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_every_command_runs_from_a_read_only_install(tmp_path, source):
    pip = new_environment(tmp_path)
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
    run_commands(tmp_path)
    assert snapshot(installed) == before


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the lowest versions have no wheels for it")
def test_every_command_runs_on_the_lowest_declared_versions(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = [*project["dependencies"], *extras["raw"], *extras["heic"], *extras["cluster"]]
    assert all(">=" in requirement for requirement in declared)
    pins = [requirement.replace(">=", "==") for requirement in declared]
    pip = new_environment(tmp_path)
    subprocess.run([*pip, "install", "--no-compile", ROOT, *pins], check=True)
    run_commands(tmp_path)

    # The commands above meet few formats, and each format has a library of its own.
    subprocess.run([*pip, "install", "--no-compile", *pins, "pytest", "scikit-image"], check=True)
    tests = [*sorted(ROOT.glob("tests/test_*_files.py")), "tests/test_photo_metadata.py"]
    pytest_there = [tmp_path / "env/bin/pytest", "-q", "-p", "no:cacheprovider"]
    subprocess.run([*pytest_there, *tests, "tests/full/test_extras.py"], cwd=ROOT, check=True)
