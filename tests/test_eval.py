import csv
import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import metrics as skimage

from deblur_cli import metrics
from deblur_cli.files.flow import encode_flow, read_flow
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.model import Photo, white_of
from deblur_cli.report.debug import write_trace

GREY = np.full((32, 32), 100 / 255, np.float32)


@pytest.fixture
def save(tmp_path):
    return lambda name, pixels, *more: write_photo(tmp_path / name, Photo(pixels, *more))


@pytest.mark.parametrize("part", [np.s_[:], np.s_[:139, :, 0], np.s_[:11, :11]])
def test_metrics_agree_with_scikit_image(photograph, part):
    truth, image = photograph[part], cv2.blur(photograph, (5, 3))[part]
    a, b = image.astype(float), truth.astype(float)
    assert metrics.mse(image, truth) == pytest.approx(skimage.mean_squared_error(b, a))
    assert metrics.psnr(image, truth) == pytest.approx(skimage.peak_signal_noise_ratio(b, a))
    expected = skimage.structural_similarity(
        a,
        b,
        data_range=1,
        gaussian_weights=True,
        use_sample_covariance=False,
        channel_axis=2 if a.ndim == 3 else None,
    )
    assert metrics.ssim(image, truth) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("shift", [(0, 0), (3.25, -6.5), (-8, 8)])
@pytest.mark.parametrize("crop", [64, 1024])
def test_alignment_finds_the_shift(photograph, shift, crop, monkeypatch):
    monkeypatch.setattr(metrics, "ALIGN_CROP", crop)
    truth = cv2.GaussianBlur(photograph, (0, 0), 1.5)
    image, inner, found = metrics.align(ndimage.shift(truth, (*shift[::-1], 0)), truth, 8)
    assert found == shift
    assert image.shape == (176, 240, 3)
    assert metrics.psnr(image, inner) > 45


def test_kernel_similarity_forgives_only_shift_and_scale():
    line = np.ones((1, 4))
    assert metrics.kernel_similarity(np.pad(3 * line, (5, 0)), line) == pytest.approx(1)
    assert metrics.kernel_similarity(line.T, line) == pytest.approx(0.25)


def test_one_picture_as_table_and_json(deblur, save):
    save("a.png", np.dstack([GREY + 10 / 255] * 3))
    save("b.png", GREY)
    table = deblur("eval", "a.png", "b.png").stdout
    assert table.splitlines()[1].split() == ["a.png", "28.13", "0.9955", "100.00", "255", "ok"]
    assert "11x11" in table
    assert json.loads(deblur("eval", "a.png", "b.png", "--json").stdout)["mse"] == pytest.approx(
        100
    )
    same = deblur("eval", "b.png", "b.png", "--json", "--min-psnr", 99)
    assert (same.exit_code, json.loads(same.stdout)["psnr"]) == (0, None)


@pytest.mark.parametrize(
    ("flags", "code"),
    [(["--min-psnr", 28], 0), (["--min-psnr", 28.2], 3), (["--min-ssim", 0.999], 3)],
)
def test_thresholds(deblur, save, flags, code):
    save("a.png", GREY + 10 / 255)
    save("b.png", GREY)
    assert deblur("eval", "a.png", "b.png", *flags).exit_code == code


@pytest.mark.parametrize(
    ("dtype", "white"),
    [("uint16", 255), ("uint16", 4095), ("uint16", 65535), ("int16", 1023), ("float32", 1 / 16),
     ("float32", 1), ("float32", 255), ("float32", 4095)],
)  # fmt: skip
def test_pictures_are_scored_against_the_range_that_they_use(
    deblur, save, photograph, dtype, white
):
    dtype, soft = np.dtype(dtype), cv2.blur(photograph, (5, 5))
    scale = white / white_of(dtype)
    for name, pixels in (("sharp", photograph), ("soft", soft), ("black", 0 * soft)):
        save(f"{name}.tif", pixels * scale, dtype)
    (score,) = json.loads(deblur("eval", "soft.tif", "sharp.tif", "--json").stdout)["results"]
    assert score["data_range"] == white
    assert score["psnr"] == pytest.approx(metrics.psnr(soft, photograph), abs=0.02)
    assert deblur("eval", "black.tif", "sharp.tif", "--min-psnr", 12).exit_code == 3
    wider = deblur("eval", "soft.tif", "sharp.tif", "--json", "--data-range", 10 * white)
    assert json.loads(wider.stdout)["psnr"] == pytest.approx(score["psnr"] + 20, abs=1e-3)


def test_a_hot_pixel_does_not_widen_the_range(photograph):
    counts = photograph * 4095
    counts[5, 5] = 65535
    assert metrics.data_range(counts, np.dtype("uint16")) == 4095


@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.parametrize("order", [1, -1])
def test_floats_match_the_bytes_that_they_stand_for(deblur, save, photograph, white, order):
    save("a.tif", photograph * white, np.dtype("float32"))
    save("b.png", photograph)
    assert deblur("eval", *["a.tif", "b.png"][::order], "--min-psnr", 90).exit_code == 0


@pytest.mark.parametrize("shade", [0, 0.5, 1])
def test_a_transparent_result_passes_no_gate(deblur, save, shade):
    pixels = np.full_like(GREY, shade)
    save("clear.png", pixels, np.dtype("uint8"), 0 * GREY)
    save("opaque.png", pixels)
    assert deblur("eval", "clear.png", "opaque.png", "--min-psnr", 7).exit_code == 3
    assert deblur("eval", "clear.png", "opaque.png", "--min-ssim", 0.1).exit_code == 3


def test_what_lies_under_transparency_is_not_scored(deblur, save):
    alpha = np.tri(32, dtype=np.float32)
    save("a.png", GREY, np.dtype("uint8"), alpha)
    save("b.png", GREY * alpha, np.dtype("uint8"), alpha)
    assert deblur("eval", "a.png", "b.png", "--min-psnr", 99).exit_code == 0


def test_folders_with_a_missing_result_in_every_form(deblur, save, tmp_path):
    for name in ("=1+1.png", "deep/b\x01<&.png", "lost.png"):
        save(f"truth/{name}", GREY)
    save("out/=1+1.tif", GREY + 10 / 255)
    save("out/deep/B\x01<&.png", GREY + 1 / 255)
    done = deblur("eval", "out", "truth", "--min-psnr", 30, "--csv", "s.csv", "--junit", "s.xml",
                  "--report", "s.html", "--json", "-j", 1)  # fmt: skip
    assert done.exit_code == 1
    assert "lost.png" in done.stderr
    assert json.loads(done.stdout)["mse"] == pytest.approx(50.5)
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text("utf-8").splitlines()))
    assert [row["status"] for row in rows] == ["missed", "ok", "failed"]
    assert rows[0]["name"] == "'=1+1.png"
    cases = ElementTree.parse(tmp_path / "s.xml").iter("testcase")
    assert [case.find("failure") is None for case in cases] == [False, True, False]
    assert "&lt;&amp;.png" in (tmp_path / "s.html").read_text("utf-8")


def test_error_ratio_and_success_rates(deblur, save):
    for name, error in (("a.png", 5), ("b.png", 8)):
        save(f"truth/{name}", GREY)
        save(f"known/{name}", GREY + 4 / 255)
        save(f"blind/{name}", GREY + error / 255)
    done = deblur("eval", "blind", "truth", "--known-kernel-result", "known", "--json", "-j", 1)
    scores = json.loads(done.stdout)
    assert [s["error_ratio"] for s in scores["results"]] == pytest.approx([25 / 16, 4], rel=1e-4)
    assert scores["success_rates"] == {"2": 0.5, "3": 0.5, "5": 1}


def test_flow_errors_leave_out_unknown_pixels(deblur, tmp_path):
    truth = np.zeros((4, 6, 2), np.float32)
    truth[0] = 1e10
    cv2.writeOpticalFlow(str(tmp_path / "truth.flo"), truth)
    (tmp_path / "a.flo").write_bytes(encode_flow(np.full((4, 6, 2), (0.6, 0.8))))
    scores = json.loads(deblur("eval", "a.flo", "truth.flo", "--json").stdout)
    assert (scores["endpoint_error"], scores["angular_error"]) == pytest.approx((1, 45))


def test_kernel_files_are_recognised(deblur, tmp_path):
    (tmp_path / "a.csv").write_text("1,1,0,0\n")
    (tmp_path / "b.csv").write_text("1,1,1,1\n")
    scores = json.loads(deblur("eval", "a.csv", "b.csv", "--json").stdout)
    assert scores["kernel_similarity"] == pytest.approx(0.5**0.5)


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        (["small.png", "a.png"], 1, "is 32x8, but its reference is 32x32"),
        (["small.png", "small.png"], 1, "11 pixels"),
        (["missing.png", "a.png"], 1, "no such file"),
        (["cut.flo", "cut.flo"], 1, "cut off"),
        (["cut.flo", "cut.flo", "--min-psnr", 30], 2, "only to pictures"),
        (["a.png", "a.png", "--csv", "a.png", "--overwrite"], 2, "never replaced"),
        (["a.png", "a.png", "--csv", "-", "--json"], 2, "cannot share"),
    ],
)
def test_refusals_take_one_line(deblur, save, tmp_path, args, code, cause):
    save("a.png", GREY)
    save("small.png", GREY[:8])
    (tmp_path / "cut.flo").write_bytes(encode_flow(np.zeros((4, 4, 2)))[:-1])
    done = deblur("eval", *args)
    assert (done.exit_code, done.stdout, len(done.stderr.splitlines())) == (code, "", 1)
    assert cause in done.stderr


def test_debug_files(tmp_path):
    flow = np.zeros((4, 6, 2), np.float32)
    flow[:, :3, 0] = 2
    write_trace(tmp_path, "a-flow", flow)
    write_trace(tmp_path, "a-energy", np.array([3.0, 2.5]))
    write_trace(tmp_path, "mask", np.array([[-1, 0.2, 2]], np.float32))
    np.testing.assert_array_equal(read_flow(tmp_path / "a-flow.flo"), flow)
    colours = read_photo(tmp_path / "a-flow.png").pixels
    np.testing.assert_array_equal(colours[0, [0, 5]], [[1, 0, 0], [1, 1, 1]])
    assert (tmp_path / "a-energy.csv").read_text() == "em_round,energy\n0,3\n1,2.5\n"
    assert read_photo(tmp_path / "a-energy.png").pixels.std() > 0
    np.testing.assert_allclose(read_photo(tmp_path / "mask.png").pixels, [[0, 0.2, 1]])


def test_a_chart_leaves_nothing_in_the_home_folder(tmp_path):
    script = "from deblur_cli.report.plots import *; line_charts('x', {'title': {'y': [1, 2]}})"
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "MPL"))}
    environment |= {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []
