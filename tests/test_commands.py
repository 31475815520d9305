"""The deblurring commands on single files: outputs, exit codes, pipes and previews."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fixtures import KERNEL, QUICK, blurred, camera_exif, files_under, save

from deblur_cli import blind, nonblind
from deblur_cli.batch import preview
from deblur_cli.commands.group import SUMMARIES
from deblur_cli.core.poses import PoseWeights
from deblur_cli.errors import NoCredibleKernelError
from deblur_cli.files.kernel.note import SavedBlur
from deblur_cli.files.kernel.saved import encode_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.exif import focal_length_pixels
from deblur_cli.simulate.blur import pose_blur

ROLL = PoseWeights(np.outer(np.linspace(-1, 1, 9), (0, 0, 0.02)), np.full(9, 1 / 9), (192, 256))
NONBLIND = ("nonblind", "in.png", "k.csv", *QUICK)


def pixels(name):
    return read_photo(Path(name)).pixels


@pytest.fixture(autouse=True)
def inputs(deblur, photograph):
    save("in.png", blurred(photograph))
    np.savetxt("k.csv", KERNEL, delimiter=",")


@pytest.mark.parametrize("command", SUMMARIES)
def test_help_has_an_example(deblur, command):
    assert f"deblur {command} " in deblur(command, "--help").stdout.partition("Examples:")[2]


def test_help_imports_nothing_heavy():
    for words in ([], *([command] for command in SUMMARIES)):
        command = [sys.executable, "-X", "importtime", "-m", "deblur_cli", *words, "--help"]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        assert "click" in imported
        assert not imported & {"numpy", "cv2", "pyvips", "joblib", "tqdm"}, words


def test_the_shell_completes_commands_and_choices():
    def completions(*words):
        line = {"COMP_WORDS": " ".join(("deblur", *words)), "COMP_CWORD": str(len(words))}
        environment = os.environ | line | {"_DEBLUR_COMPLETE": "bash_complete"}
        command = [sys.executable, "-m", "deblur_cli"]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert completions("bl") == ["plain,blind-deblur"]
    assert completions("blind-deblur", "--prior", "te") == ["plain,text"]


def test_nonblind_restores_and_reports(deblur, photograph):
    result = deblur(*NONBLIND, "-o", "new/out.png", "--json", "--report", "page.html")
    record = json.loads(result.stdout)
    assert (result.exit_code, result.stderr) == (0, "")
    assert (record["status"], record["output"], record["width"]) == (
        "deblurred",
        "new/out.png",
        256,
    )
    errors = [np.mean((pixels(name) - photograph) ** 2) for name in ("new/out.png", "in.png")]
    assert errors[0] < errors[1] / 2
    assert "data:image/jpeg" in Path("page.html").read_text()


def test_a_pipe_gives_the_same_file(deblur):
    deblur(*NONBLIND, "-o", "out.png")
    piped = deblur("nonblind", "-", "k.csv", *QUICK, "-o", "-", stdin=Path("in.png").read_bytes())
    assert piped.stdout_bytes == Path("out.png").read_bytes()


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        (("missing.png", "k.csv", "-o", "out.png"), 1, "missing.png: no such file"),
        (("missing", "k.csv", "-o", "out"), 1, "missing: no such file"),
        (("in.png", "missing.csv", "-o", "out.png"), 1, "missing.csv: no such file"),
        (("in.png", "disk:200", "-o", "out.png"), 1, "disk:200: the 401x401 kernel is larger"),
        (("line.png", "k.csv", "-o", "out.png"), 1, "1x9 pixels is too small"),
        (("in.png", "k.csv", "-o", "out.png", "--max-megapixels", "0.01"), 1, "over the limit"),
        (("in.png", "k.csv", "-o", "k.csv/out.png"), 1, "k.csv is not a folder"),
        (("in.png", "k.csv", "-o", "out.gif"), 2, "cannot write this format"),
        (("in.png", "k.csv", "-o", "line.png"), 2, "pass --overwrite"),
        (("in.png", "k.csv", "-o", "in.png", "--overwrite"), 2, "never replaced"),
        (("in.png", "k.csv", "-o", "link.png", "--overwrite"), 2, "never replaced"),
        (("in.png", "k.csv", "-o", ".", "--overwrite"), 2, "never replaced"),
        (("in.png", "k.csv", "-o", "a.png", "--report", "a.png"), 2, "would both be written"),
        (("in.png", "k.csv", "-o", "-", "--json"), 2, "both need standard output"),
        (("in.png", "k.csv", "-o", "a.png", "--preview-at", "900,9"), 2, "outside"),
        (("in.png", "k.csv", "-o", "loop.png"), 1, "loop.png: too many levels"),
        (("in.png", "k.csv", "-o", "loop.png/a.png", "--skip-existing"), 1, "too many levels"),
        (("in.png", "k.csv", "-o", "a.png", "--report", "loop.png"), 1, "too many levels"),
        (("in.png", "k.csv"), 2, "Missing option '-o'"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(deblur, args, code, cause):
    save("line.png", np.zeros((9, 1), np.float32))
    Path("link.png").symlink_to("in.png")
    Path("loop.png").symlink_to("loop.png")
    before = files_under(".")
    result = deblur("nonblind", *args)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (code, "", 1)
    assert cause in result.stderr
    assert files_under(".") == before


@pytest.mark.parametrize(
    ("error", "code", "words"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 1, "out.png: no space left"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_a_failed_write_keeps_the_old_file(deblur, monkeypatch, error, code, words):
    def fail(_):
        raise error

    Path("out.png").write_text("old")
    before = files_under(".")
    monkeypatch.setattr(os, "fsync", fail)
    result = deblur(*NONBLIND, "-o", "out.png", "--overwrite")
    assert result.exit_code == code and words in result.stderr
    assert files_under(".") == before


@pytest.mark.parametrize("blur", [KERNEL, ROLL], ids=["kernel", "poses"])
def test_a_preview_is_a_crop_of_the_result(deblur, monkeypatch, photograph, blur):
    monkeypatch.setattr(preview, "PREVIEW_SIDE", 96)
    if blur is ROLL:
        save("in.png", pose_blur(photograph, ROLL))
    Path("k.csv").write_bytes(encode_kernel(SavedBlur(blur), Path("k.csv")))
    deblur(*NONBLIND, "-o", "whole.png")
    result = deblur(*NONBLIND, "-o", "crop.png", "--preview-at", "250,60", "--json")
    assert json.loads(result.stdout)["preview"] == [160, 12, 96, 96]
    assert np.abs(pixels("crop.png") - pixels("whole.png")[12:108, 160:]).mean() < 0.015


def test_a_low_range_picture_is_restored_as_well_as_a_full_range_one(deblur, photograph):
    noise = np.random.default_rng(0).normal(0, 0.005, photograph.shape)
    errors = []
    for scale in (1, 1 / 40):
        save("cells.tif", (blurred(photograph) + noise) * scale, "uint16")
        deblur("nonblind", "cells.tif", "k.csv", "-o", "out.tif", "--overwrite")
        errors.append(np.mean((pixels("out.tif") / scale - photograph) ** 2))
    assert errors[1] < 1.15 * errors[0]


def test_a_saved_kernel_gives_the_same_pixels(deblur):
    result = deblur("blind-deblur", "in.png", "-o", "blind.png", "--save-kernel", "k.png", "--json")
    assert json.loads(result.stdout)["status"] == "deblurred"
    deblur("nonblind", "in.png", "k.png", "-o", "again.png")
    np.testing.assert_array_equal(pixels("again.png"), pixels("blind.png"))


def test_a_sharp_jpeg_is_not_compressed_again(deblur, photograph):
    save("sharp.jpg", photograph)
    result = deblur("blind-deblur", "sharp.jpg", "-o", "out.jpg", "--json")
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (0, "sharp")
    assert "already sharp" in result.stderr
    assert Path("out.jpg").read_bytes() == Path("sharp.jpg").read_bytes()


def test_no_credible_kernel_exits_4_and_writes_nothing(deblur, photograph, monkeypatch):
    def give_up(image, settings, *_, **__):
        raise NoCredibleKernelError(f"none at focal length {settings.focal_length:.0f}")

    monkeypatch.setattr(blind, "deblur_blind", give_up)
    save("shot.jpg", photograph[:160, :240], exif=camera_exif(FocalLengthIn35mmFilm=72))
    result = deblur("blind-deblur", "shot.jpg", "-o", "out.jpg", "--json")
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (4, "no-kernel")
    assert "shot.jpg: none at focal length 480" in result.stderr
    assert not Path("out.jpg").exists()


def test_pair_deblur_fills_the_debug_folder_once(deblur, photograph):
    save("short.png", photograph + np.random.default_rng(0).normal(0, 0.03, photograph.shape))
    command = ("pair-deblur", "in.png", "short.png", "--json", "--debug-dir")
    result = deblur(*command, "steps", "-o", "out.png")
    assert json.loads(result.stdout)["method"] == "fusion"
    assert any("confidence" in name for name in files_under("steps"))
    assert "not empty" in deblur(*command, "steps", "-o", "b.png").stderr
    assert "holds an input" in deblur(*command, ".", "-o", "b.png", "--overwrite").stderr


def test_swapped_shots_give_the_long_ones_depth_and_exif(deblur, photograph):
    grain = np.random.default_rng(0).normal(0, 0.008, photograph.shape)
    save("long.png", blurred(photograph, np.eye(9, dtype=np.float32) / 9), "uint16", camera_exif())
    save("short.png", photograph / 6 + grain, "uint16")
    deblur("pair-deblur", "long.png", "short.png", "-o", "right.png")
    result = deblur("pair-deblur", "short.png", "long.png", "-o", "swapped.png", "--json")
    assert json.loads(result.stdout)["swapped"]
    assert Path("swapped.png").read_bytes() == Path("right.png").read_bytes()


def test_a_closing_slash_makes_a_folder(deblur):
    assert deblur(*NONBLIND, "-o", "new/").stdout == "new/in.png\n"


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_another_run_wrote_meanwhile_is_kept(deblur, monkeypatch, has_links):
    def overtaken(*args, deconvolve=nonblind.deconvolve, **options):
        Path("out.png").write_text("theirs")
        return deconvolve(*args, **options)

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(nonblind, "deconvolve", overtaken)
    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    result = deblur(*NONBLIND, "-o", "out.png")
    assert result.exit_code == 2 and "out.png already exists" in result.stderr
    assert Path("out.png").read_text() == "theirs"
    assert deblur(*NONBLIND, "-o", "free.png").exit_code == 0
    assert sorted(files_under(".")) == ["free.png", "in.png", "k.csv", "out.png"]


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(deblur, mode):
    Path("out.png").touch()
    Path("out.png").chmod(mode)
    assert deblur(*NONBLIND, "-o", "out.png", "--overwrite").exit_code == 0
    assert Path("out.png").stat().st_mode & 0o777 == mode


def test_control_codes_in_names_do_not_reach_the_terminal(deblur):
    name, shown = "\x1b]0;x\x07\x9b\n9\u202fPM.png", "\ufffd]0;x\ufffd\ufffd\ufffd9\u202fPM.png"
    Path(name).hardlink_to("in.png")
    for args in (
        (name, "-o", "a/", "--dry-run"),
        (name, "-o", "a/", "-v"),
        (f"no{name}", "-o", "b/"),
    ):
        output = deblur("nonblind", args[0], "k.csv", *QUICK, *args[1:]).output
        assert shown in output and "\x1b" not in output


def test_a_focal_length_in_millimetres_is_refused_by_name(deblur):
    result = deblur("blind-deblur", "in.png", "-o", "out.png", "--set", "blind.focal_length=24")
    assert result.exit_code == 2 and "blind.focal_length = 24 is too short" in result.stderr


def test_a_fisheye_in_exif_is_no_wrong_setting():
    assert focal_length_pixels(camera_exif(FocalLengthIn35mmFilm=4), (400, 600)) is None
