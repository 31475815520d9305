"""The blur map, and what blind-deblur makes of print, patterns, lights and missed focus."""

import json

import cv2
import numpy as np
import pytest
from fixtures import blurred, camera_exif, save, scene_of

from deblur_cli import BlindSettings, NonblindSettings, deblur_blind, deconvolve
from deblur_cli.analysis import blur_map, tone
from deblur_cli.analysis.blur_map import BlurMap
from deblur_cli.analysis.picture import Analysis
from deblur_cli.blind.uniform.parametric import lens_blur_like
from deblur_cli.blind.uniform.streaks import streak_kernels
from deblur_cli.core.arrays import to_grey
from deblur_cli.core.kernels import disk_kernel, line_kernel, recentred, spread
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.learning.calibration.fitting import Row, fit
from deblur_cli.metrics import align, kernel_similarity, psnr
from deblur_cli.networks.calibration import evaluate
from deblur_cli.nonblind import learned
from deblur_cli.simulate import graphics
from deblur_cli.simulate.processing import Camera
from deblur_cli.simulate.shake import shake_kernel

SHAKE = shake_kernel(np.random.default_rng(3), 25)
CAMERA = Camera("linear", 0, 0.006, 0.6, 0, 0, 0, 0, 1, 90)
LAMPS = [(40, 50), (60, 200), (150, 120), (140, 215), (100, 30)]


def photographed(light, kernel):
    return CAMERA.store(CAMERA.develop(blurred(light, kernel), np.random.default_rng(0)))


def gain(result, shot, sharp):
    after, before = (psnr(*align(image.clip(0, 1), sharp, 12)[:2]) for image in (result, shot))
    return after - before


@pytest.fixture(scope="module")
def night(photograph):
    light = to_linear(photograph) * 0.1
    for index, (y, x) in enumerate(LAMPS):
        cv2.circle(light, (x, y), 1 + index % 2, np.roll((40, 25, 10), index).tolist(), -1)
    return light


@pytest.mark.parametrize("degrees", [0, 45, 100])
def test_the_map_gives_a_blur_s_size_and_direction(photograph, degrees):
    kernel = line_kernel(13, np.radians(degrees))
    found = BlurMap(blurred(to_grey(photograph), kernel))
    places = found.merged
    seen = -np.degrees(np.arctan2(places.mean(places.sin), places.mean(places.cos))) / 2
    assert abs((seen - degrees + 90) % 180 - 90) < 15
    assert 0.6 < found.spread(0.5) / spread(kernel) < 1.7


@pytest.mark.parametrize("most_pixels", [blur_map.MOST_PIXELS, 120_000])
def test_the_map_says_where_the_blur_is(photograph, monkeypatch, most_pixels):
    monkeypatch.setattr(blur_map, "MOST_PIXELS", most_pixels)
    sharp = np.tile(to_grey(photograph), (2, 2))
    found = BlurMap(np.hstack([sharp, blurred(sharp, disk_kernel(5))]))
    is_sharp = found.merged.sharp > 0
    assert is_sharp[:, found.columns < 480].mean() > 0.7
    assert is_sharp[:, found.columns > 540].mean() < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_sharp_pages_screens_and_patterns_come_back_as_they_are(photograph, seed):
    rng, shape = np.random.default_rng(seed), photograph.shape[:2]
    drawn = graphics.page(rng, shape, []), graphics.panels(rng, shape)
    for picture in (*drawn, graphics.pattern(rng, photograph)):
        for motion in ("auto", "nonuniform"):
            assert deblur_blind(picture, BlindSettings(motion=motion)).status == "sharp"


@pytest.mark.parametrize("prior", ["gradient", "text"])
@pytest.mark.parametrize("kernel", [disk_kernel(4.5), recentred(line_kernel(13, np.pi / 2))])
def test_line_spacing_is_not_taken_for_the_blur(kernel, prior):
    ink = graphics.lettering(np.random.default_rng(4), (300, 400), [], 22, 99)
    light = np.dstack([0.6 - 0.55 * ink] * 3)
    shot = photographed(light, kernel)
    result = deblur_blind(shot, BlindSettings(prior=prior))
    assert kernel_similarity(result.blur, kernel) > 0.9
    assert gain(result.image, shot, to_encoded(light)) > 2


def test_a_light_streak_gives_the_kernel(night):
    shot = photographed(night, SHAKE)
    drawn = cv2.GaussianBlur(np.pad(SHAKE, 4), (0, 0), 1.2)  # by a lamp a few pixels wide
    assert kernel_similarity(streak_kernels(scene_of(shot), 0, 1)[0], drawn) > 0.8
    result = deblur_blind(shot)
    assert result.tone == "linear"
    assert gain(result.image, shot, to_encoded(night).clip(0, 1)) > 4


def test_a_night_scene_is_no_white_page(night):
    assert not Analysis(photographed(night, SHAKE)).has_white_background


def test_lights_leave_no_coloured_blotches(night, monkeypatch):
    def colour_error():
        error = deconvolve(photographed(night, SHAKE), SHAKE).image.clip(0, 1) - to_encoded(night)
        near = cv2.dilate((night.max(axis=2) > 1).view("u1"), np.ones((21, 21)))
        return error.std(axis=2)[(near > 0) & (night.max(axis=2) < 1)].mean()

    mended = colour_error()
    monkeypatch.setattr(learned, "without_glare", lambda _, latent: latent)
    assert mended < 0.9 * colour_error()


def test_a_tangle_becomes_the_disk_of_its_size():
    disk = disk_kernel(9)
    tangle = disk * (np.random.default_rng(0).random(disk.shape) < 0.3)
    assert kernel_similarity(lens_blur_like(tangle / tangle.sum()), disk) > 0.95


def test_a_wide_defocus_is_restored_in_place(photograph):
    sharp = cv2.resize(photograph, None, fx=2, fy=2)
    kernel = np.pad(disk_kernel(14), ((0, 6), (10, 0)))
    shot = photographed(to_linear(sharp), kernel)
    restored = deconvolve(shot, kernel, NonblindSettings(tone="linear")).image.clip(0, 1)
    assert np.abs(align(restored, sharp, 8)[2]).max() <= 0.5
    assert gain(restored, shot, sharp) > 2.5


def test_the_tone_of_a_wide_defocus_is_judged_where_the_critic_knows_it(photograph):
    light, kernel = to_linear(cv2.resize(photograph, None, fx=3, fy=3)), disk_kernel(20)
    features = tone.tone_features(Analysis(photographed(light, kernel)), [kernel])
    assert features["shortfall"] < 0.5


def test_camera_data_tip_a_doubtful_tone(deblur, photograph, monkeypatch):
    monkeypatch.setattr(tone, "predict", lambda *_: -1.0)
    save("plain.png", photograph)
    save("camera.png", photograph, exif=camera_exif())
    for name, expected in (("plain.png", "encoded"), ("camera.png", "linear")):
        result = deblur("nonblind", name, "disk:1", "-o", "out/", "--json")
        assert json.loads(result.stdout)["tone"] == expected


def test_a_sharp_subject_is_called_partly_sharp_until_forced(deblur, photograph):
    shot = blurred(photograph, disk_kernel(5))
    shot[40:170, 50:150] = photograph[40:170, 50:150]
    save("in.png", shot)
    result = deblur("blind-deblur", "in.png", "-o", "a.png", "--json")
    record = json.loads(result.stdout)
    assert (record["status"], "partly sharp" in result.stderr) == ("sharp", True)
    assert 0.3 < record["blurred_share"] < 0.9 and record["confidence"] > 0.5
    forced = deblur("blind-deblur", "in.png", "-o", "b.png", "--json", "--force")
    assert json.loads(forced.stdout)["status"] == "deblurred"


def test_the_fit_recovers_known_odds_and_a_known_ranking():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    labels = rng.random(x.size) < 1 / (1 + np.exp(1 - 2 * x))
    odds = fit([Row({"x": x[n]}, labels[n], n) for n in range(x.size)], True, 0, 0.1, 0)
    assert [evaluate(odds, {"x": v}) for v in (0, 1)] == pytest.approx([-1, 1], abs=0.2)
    # Each shot adds a level of its own, which must not blur the order within it.
    level = rng.normal(0, 3, x.size).repeat(4)
    gains = fit(
        [Row({"x": x[n]}, abs(x[n]) + level[n], n // 4) for n in range(400)], False, 4, 1, 0
    )
    low, middle, high = (evaluate(gains, {"x": v}) for v in (-1.5, 0, 1.5))
    assert [low - middle, high - middle] == pytest.approx([1.4, 1.4], abs=0.3)
