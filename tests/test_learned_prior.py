from importlib.resources import files

import cv2
import numpy as np
import pytest

from deblur_cli.analysis.picture import Analysis
from deblur_cli.core.arrays import to_grey
from deblur_cli.core.srgb import to_linear
from deblur_cli.metrics import psnr
from deblur_cli.nonblind import deconvolve, photographic
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.simulate.blur import convolve, pose_blur
from deblur_cli.simulate.sensor import capture, gaussian_noise
from deblur_cli.simulate.shake import shake_kernel, shake_poses

KERNEL = shake_kernel(np.random.default_rng(1), 15)


def shaken(scene, noise=0.01):
    return gaussian_noise(convolve(scene, KERNEL), noise, np.random.default_rng(2)).clip(0, 1)


def restored(blurred, kernel=KERNEL, **settings):
    return deconvolve(blurred, kernel, NonblindSettings(tone="encoded", **settings)).image


def test_the_networks_fit_in_sixteen_megabytes():
    sizes = [len(file.read_bytes()) for file in (files("deblur_cli") / "networks").glob("*.onnx")]
    assert 1e6 < sum(sizes) < 16e6


@pytest.mark.parametrize("noise", [0.002, 0.01, 0.05])
@pytest.mark.parametrize("convert", [np.asarray, to_grey], ids=["colour", "grey"])
def test_it_beats_total_variation(photograph, convert, noise):
    scene = convert(photograph)
    blurred = shaken(scene, noise)
    assert psnr(restored(blurred), scene) > psnr(restored(blurred, final_prior="tv"), scene) + 0.4


def test_it_tolerates_a_slightly_wrong_kernel(photograph):
    blurred, wrong = shaken(photograph), cv2.GaussianBlur(np.pad(KERNEL, 2), (0, 0), 0.7)
    assert psnr(restored(blurred, wrong), photograph) > psnr(blurred, photograph) + 5


@pytest.mark.parametrize("prior", ["learned", "tv"])
def test_an_identity_kernel_returns_the_picture(photograph, prior):
    assert restored(photograph, np.ones((1, 1)), final_prior=prior) == pytest.approx(
        photograph, abs=1e-6
    )


@pytest.mark.parametrize(
    ("level", "noise", "most"),
    [(0.02, 0, 5e-4), (0.5, 0, 5e-4), (0.05, 0.01, 3e-3), (0.5, 0.05, 0.01)],
)
def test_flat_and_dark_areas_get_no_pattern(level, noise, most):
    result = restored(shaken(np.full((128, 128, 3), level, np.float32), noise))[16:-16, 16:-16]
    assert result.std((0, 1)).max() < most
    assert result.mean() == pytest.approx(level, abs=0.003)


def test_a_clipped_sky_stays_white(photograph):
    light = to_linear(photograph)
    light[:70] = 3
    blurred = capture(convolve(light, KERNEL), 0, np.random.default_rng(2))
    sky = deconvolve(blurred, KERNEL, NonblindSettings(tone="linear")).image[:60]
    assert np.quantile(sky, 0.01) > 0.98


def draw_text(page):
    page += 0.9
    for row in range(30, 150, 30):
        ink = cv2.putText(np.zeros(page.shape, np.uint8), "Deblur 1234", (8, row), 0, 0.7, 200, 1)
        page -= ink / np.float32(255)


def draw_lines(page):
    page += 0.8
    page[20:140:30, 20:140] = page[20:140, 20:140:40] = 0.1


def draw_stars(page):
    page[tuple(np.random.default_rng(5).integers(15, 145, (2, 14)))] = 4
    page[:] = cv2.GaussianBlur(page, (0, 0), 1) + 0.03


def draw_cells(page):
    for x, y in np.random.default_rng(6).integers(20, 140, (7, 2)).tolist():
        cv2.circle(page, (x, y), 8, 0.5, -1)
    page[:] = cv2.GaussianBlur(page, (0, 0), 1) + 0.1


@pytest.mark.parametrize("draw", [draw_text, draw_lines, draw_stars, draw_cells])
def test_nothing_is_invented_between_the_marks(draw):
    scene = np.zeros((160, 160), np.float32)
    draw(scene)
    blurred = shaken(scene)
    result = restored(blurred)
    marks = (np.abs(scene - np.median(scene)) > 0.002).astype(np.uint8)
    ground = cv2.dilate(marks, np.ones((5, 5), np.uint8)) == 0
    assert psnr(result, scene) > psnr(blurred, scene) + 5
    assert np.quantile(np.abs(result - scene)[ground], 0.999) < 0.03


def test_smoothness_trades_grain_for_smoothness(photograph):
    blurred = shaken(photograph, 0.02)
    results = (restored(blurred, smoothness=value) for value in (0.3, 1, 3))
    grainy, neutral, smooth = (np.abs(cv2.Laplacian(result, -1)).mean() for result in results)
    assert grainy > 1.1 * neutral
    assert neutral > 1.1 * smooth


def test_very_wide_poses_are_undone_at_a_reduced_size(photograph, monkeypatch):
    monkeypatch.setattr("deblur_cli.nonblind.photographic.AMPLE_REACH", 7)
    poses = shake_poses(np.random.default_rng(3), photograph.shape, 15, 2)
    assert photographic._resolved_scale(Analysis(photograph), poses, NonblindSettings()) < 0.8
    blurred = pose_blur(photograph, poses)
    assert psnr(restored(blurred, poses), photograph) > psnr(blurred, photograph) + 4
