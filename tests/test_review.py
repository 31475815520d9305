"""Reviewing a shoot: inspect, many inputs, provenance, and eval's gates."""

import csv
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from fixtures import QUICK, blurred, camera_exif, files_under, save
from PIL import Image
from PIL.ExifTags import Base

from deblur_cli import Photo, read_photo, write_photo
from deblur_cli.core.kernels import disk_kernel, line_kernel
from deblur_cli.files.photo.metadata import colour, xmp
from deblur_cli.files.photo.model import Metadata

NONBLIND = ("nonblind", "in.jpg", "disk:1", *QUICK)


@pytest.fixture
def shoot(deblur, photograph):
    save("shoot/=sharp.png", photograph)
    save("shoot/shaken.png", blurred(photograph, line_kernel(17, 0.5)))
    save("shoot/soft.png", blurred(photograph, disk_kernel(4)))
    save("in.jpg", photograph[:64, :96], exif=camera_exif())


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_inspect_sorts_worst_first_and_names_the_blur(deblur, shoot):
    before = files_under(".")
    shaken, soft, sharp = lines(deblur("inspect", "shoot", "--json"))
    assert (shaken["verdict"], shaken["kind"]) == ("blurred", "motion")
    assert (soft["verdict"], soft["kind"]) == ("blurred", "defocus")
    assert (shaken["size"], soft["size"]) == pytest.approx((17, 8), rel=0.35)
    assert (sharp["verdict"], sharp["advice"]) == ("sharp", None)
    assert "blind-deblur" in deblur("inspect", "shoot").stdout.splitlines()[1]
    assert files_under(".") == before


def test_inspect_gates_and_keeps_names_as_text(deblur, shoot, monkeypatch):
    monkeypatch.chdir("shoot")
    assert deblur("inspect", "=sharp.png", "--fail-on", "partly-blurred").exit_code == 0
    assert deblur("inspect", "=sharp.png", "soft.png", "--fail-on", "blurred").exit_code == 3
    done = deblur("inspect", "=sharp.png", "gone.png", "--csv", "-")
    rows = [(row["name"], row["verdict"]) for row in csv.DictReader(done.stdout.splitlines())]
    assert (done.exit_code, rows) == (1, [("gone.png", "failed"), ("'=sharp.png", "sharp")])


def test_several_pictures_go_to_a_folder(deblur, shoot):
    sources = ("in.jpg", "shoot/soft.png", "gone.png", "shoot")
    done = deblur("nonblind", *sources, "disk:1", *QUICK, "-o", "out", "-j", 1)
    assert done.exit_code == 1 and "gone.png: no such file" in done.stderr
    assert {*files_under("out")} == {
        "in.jpg",
        "soft.png",
        *(f"shoot/{n}" for n in files_under("shoot")),
    }
    assert deblur("blind-deblur", *sources[:2], "-o", "one.png").exit_code == 2
    assert deblur("synth", *sources[:2], "-o", "shots", "--size", 5).exit_code == 0
    assert {*files_under("shots/blurred")} == {"in.png", "soft.png"}


@pytest.mark.parametrize("name", ["out.jpg", "out.png", "out.tif", "out.webp", "out.avif"])
def test_a_result_says_how_it_was_made(deblur, shoot, name):
    deblur(*NONBLIND, "-o", "first.png")
    (facts,) = lines(deblur("nonblind", "first.png", "disk:1", "-o", name, "--json"))
    made, metadata = facts["provenance"], read_photo(name).metadata
    assert made["input_sha256"] == hashlib.sha256(Path("first.png").read_bytes()).hexdigest()
    assert Image.open(name).getexif()[Base.Software] == made["software"]
    assert made["software"].startswith("deblur 0.")
    recorded = xmp.provenance(metadata.xmp)
    assert (recorded["method"], recorded["network"]) == ("nonblind", "true")
    assert json.loads(recorded["settings"]) == made["settings"]
    assert metadata.xmp.count(b"<deblur:method>") == 1


def test_strip_leaves_only_the_profile(deblur, photograph):
    icc = colour.profile(Metadata(colour_code=(12, 13)), False)
    write_photo("in.jpg", Photo(photograph, metadata=Metadata(icc, camera_exif(), xmp.EMPTY)))
    deblur(*NONBLIND, "-o", "restored.jpg", "--strip")
    deblur("blind-deblur", "in.jpg", "-o", "sharp.jpg", "--strip")
    assert read_photo("restored.jpg").metadata == read_photo("sharp.jpg").metadata == Metadata(icc)


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".avif"])
def test_quality_makes_a_smaller_file(deblur, shoot, suffix):
    deblur(*NONBLIND, "-o", f"usual{suffix}")
    deblur(*NONBLIND, "-o", f"small{suffix}", "--quality", 40)
    assert Path(f"small{suffix}").stat().st_size < 0.8 * Path(f"usual{suffix}").stat().st_size


def test_only_changed_writes_nothing_for_a_sharp_picture(deblur, shoot):
    done = deblur("blind-deblur", "shoot/=sharp.png", "-o", "out/", "--only-changed", "--json")
    assert (done.exit_code, lines(done)[0]["output"], Path("out").exists()) == (0, None, False)


def test_a_resumed_report_still_shows_the_earlier_pictures(deblur, shoot):
    command = (
        "nonblind",
        "shoot",
        "disk:1",
        *QUICK,
        "-o",
        "out",
        "-j",
        1,
        "--skip-existing",
        "--report",
    )
    deblur(*command, "page.html")
    Path("out/soft.png").unlink()
    assert deblur(*command, "page.html").exit_code == 0
    page = Path("page.html").read_text("utf-8")
    assert page.count("Whole picture") == 3 and page.count("<dt>kernel_size</dt><dd>3") == 3
    Path("mine.html").write_text("<title>My own page</title>")
    assert deblur(*command, "mine.html").exit_code == 2


@pytest.fixture
def results(deblur):
    """Folders of 40 and 20 dB, and of 34 dB twice."""
    for folder, errors in {"truth": (0, 0), "uneven": (0.01, 0.1), "even": (0.02, 0.02)}.items():
        for name, error in zip("ab", errors, strict=True):
            save(
                f"{folder}/{name}.png",
                np.linspace(0, 0.9, 1024, dtype="f4").reshape(32, 32) + error,
                "uint16",
            )


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("--min-mean-psnr 29", 0), ("--min-mean-psnr 31", 3), ("--min-psnr 29", 3),
        ("--min-mean-ssim 1", 3), ("--max-error-ratio 3", 2), ("--max-drop 1", 2),
        ("--known-kernel-result even --max-error-ratio 1", 3),
        ("--known-kernel-result even --max-mean-error-ratio 50", 0),
        ("--baseline even.json", 3), ("--baseline even.json --max-drop 15", 0),
        ("--baseline truth/a.png", 1),
    ],
)  # fmt: skip
def test_eval_gates(deblur, results, options, code):
    Path("even.json").write_text(deblur("eval", "even", "truth", "--json").stdout)
    assert deblur("eval", "uneven", "truth", *options.split()).exit_code == code


def test_eval_compares_folders_and_plots_error_ratios(deblur, results):
    table = [row.split() for row in deblur("eval", "uneven", "even", "truth").stdout.splitlines()]
    assert table[0] == ["psnr", "uneven", "even"] and table[2] == ["b.png", "20.00", "33.98"]
    done = deblur(
        "eval",
        "uneven",
        "even",
        "truth",
        "--json",
        "--known-kernel-result",
        "even",
        "--report",
        "page.html",
    )
    assert lines(done)[0]["folders"]["even"]["error_ratio"] == 1
    page = Path("page.html").read_text("utf-8")
    assert 'id="plot"' in page and "mean uneven" in page
    assert "gone: no such file or folder" in deblur("eval", "gone", "truth").stderr


def test_eval_says_when_a_result_looks_shifted(deblur, shoot, photograph):
    save("moved.png", np.roll(photograph, 3, 1))
    assert "looks shifted by 3, 0" in deblur("eval", "moved.png", "shoot/=sharp.png").stderr
    assert not deblur("eval", "moved.png", "shoot/=sharp.png", "--align").stderr
    assert not deblur("eval", "shoot/soft.png", "shoot/=sharp.png").stderr
