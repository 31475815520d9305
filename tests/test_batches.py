"""Folders in and out, and the pool of workers."""

import json
import os
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np
import pytest
from fixtures import KERNEL, QUICK, blurred, files_under, save

from deblur_cli.batch import preview
from deblur_cli.batch.grouping import leaves_folder
from deblur_cli.files.folders import NameIndex, list_files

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


def test_a_preview_is_not_taken_for_a_finished_picture(deblur, shoot, monkeypatch):
    monkeypatch.setattr(preview, "PREVIEW_SIDE", 70)  # wider than the pictures are high
    one = ("nonblind", "in/A.JPG", "k.csv", *QUICK, "--json", "-o")
    deblur(*one, "whole.png")
    deblur(*one, "out.png", "--preview")
    assert statuses(deblur(*one, "out.png", "--preview", "--skip-existing"))["A.JPG"] == "skipped"
    assert statuses(deblur(*one, "out.png", "--skip-existing"))["A.JPG"] == "deblurred"
    assert Path("out.png").read_bytes() == Path("whole.png").read_bytes()
    save("reduced.png", np.zeros((56, 70), np.float32))
    for finished in ("out.png", "reduced.png"):
        assert statuses(deblur(*one, finished, "--skip-existing"))["A.JPG"] == "skipped"


def test_a_run_that_ended_between_kernel_and_picture_resumes(deblur, photograph):
    save("a.png", photograph)
    command = ("blind-deblur", "a.png", "-o", "out.png", "--save-kernel", "k.png")
    deblur(*command)
    finished = files_under(".")
    Path("out.png").unlink()
    assert deblur(*command, "--skip-existing").exit_code == 0
    assert files_under(".") == finished

    Path("out.png").unlink()
    Path("k.png").write_text("a measured kernel")
    assert "k.png already exists" in deblur(*command, "--skip-existing").stderr
    assert Path("k.png").read_text() == "a measured kernel"


def test_linked_folders_are_listed_once_and_found_under_any_name(tmp_path):
    for tree in ("in", "elsewhere"):
        for name in "abcd":
            (tmp_path / tree / name).mkdir(parents=True)
            (tmp_path / tree / name / "p.png").touch()
            for other in "abcd":
                (tmp_path / tree / name / f"to-{other}").symlink_to(f"../{other}")
    for name, target in (("0", "d"), ("far", "../elsewhere/a"), ("up", ".."), ("loop", "loop")):
        (tmp_path / "in" / name).symlink_to(target)
    parents = [name.parent.as_posix() for name in list_files(tmp_path / "in")]
    assert parents == [*"abcd", "far", "far/to-b", "far/to-c", "far/to-d"]
    assert NameIndex(tmp_path / "in").find(Path("0/P.jpg")) == tmp_path / "in/d/p.png"


def test_named_pipes_do_not_hold_up_a_batch(deblur, shoot):
    Path("out").mkdir()
    for name in ("in/p.png", "out/A.JPG"):
        os.mkfifo(name)
    plan = deblur(*COMMAND, "-o", "out", "--json", "--dry-run")
    assert statuses(plan) == dict(zip(NAMES, ["failed", "planned", "planned"], strict=True))
    assert "in/p.png: skipped; it is a pipe" in plan.stderr
    Path("pairs.csv").write_text("in/A.JPG,in/p.png\n")
    assert "in/p.png: a pipe" in deblur("pair-deblur", "pairs.csv", "-o", "new", "--dry-run").stderr


@pytest.mark.parametrize("name", ["/x/a.jpg", "C:a.jpg", "C:/a.jpg", "//host/x/a.jpg", "../a.jpg"])
def test_no_listed_name_leaves_the_output_folder_on_windows(name):
    assert leaves_folder(PureWindowsPath(name))
    assert not leaves_folder(PureWindowsPath("x/a.jpg"))
