import cv2
import numpy as np
import pytest

from deblur_cli.analysis.levels import Levels
from deblur_cli.core.arrays import resize, to_grey
from deblur_cli.core.kernels import line_kernel, recentred
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.errors import DeblurError
from deblur_cli.metrics import psnr
from deblur_cli.pair import deblur_pair
from deblur_cli.pair.exposure import manual_curves, match_exposure
from deblur_cli.pair.fusion import merge as fusion
from deblur_cli.pair.fusion.fast_subjects import fast_subject_shift
from deblur_cli.pair.fusion.mean_pose import mean_pose_shift
from deblur_cli.pair.guide import Guide, brightened, whole
from deblur_cli.pair.registration import register
from deblur_cli.settings.pair import PairSettings
from deblur_cli.simulate.blur import convolve, similarity, warp
from deblur_cli.simulate.sensor import capture
from deblur_cli.simulate.shake import shake_kernel

CENTRE = (128, 96)


def long_shot(scene, extent=21):
    rng = np.random.default_rng(3)
    light = to_linear(scene)
    return capture(convolve(light, shake_kernel(rng, extent)) if extent else light, 0, rng)


def short_shot(scene, shift=(3, -2), turn=0.01, stops=4):
    view = warp(scene, similarity(CENTRE, shift, turn), cv2.INTER_CUBIC)
    return capture(to_linear(view.clip(0, 1)), stops, np.random.default_rng(4))


@pytest.fixture(scope="module")
def pair(photograph):
    return long_shot(photograph), short_shot(photograph)


@pytest.fixture(scope="module")
def fused(pair):
    return deblur_pair(*pair)


def test_fusion_is_sharp_and_keeps_the_long_shots_colour(photograph, pair, fused):
    assert (fused.method, fused.swapped) == ("fusion", False)
    assert psnr(fused.image, photograph) > psnr(pair[0], photograph) + 7
    assert fused.image.mean((0, 1)) == pytest.approx(photograph.mean((0, 1)), abs=0.01)


def test_shots_in_the_wrong_order_give_the_same_picture(pair, fused, caplog):
    result = deblur_pair(*pair[::-1])
    assert result.swapped
    assert "other order" in caplog.text
    assert np.array_equal(result.image, fused.image)


def test_pixels_do_not_depend_on_the_threads(pair, fused):
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1 if threads > 1 else 2)
    try:
        assert np.array_equal(deblur_pair(*pair).image, fused.image)
    finally:
        cv2.setNumThreads(threads)


def test_unrelated_shots_are_refused(pair):
    from skimage import data

    other = resize((data.coffee() / 255).astype(np.float32), pair[0].shape)
    with pytest.raises(DeblurError, match="same scene"):
        deblur_pair(pair[0], short_shot(other))


def test_shots_of_different_shape_are_refused(pair):
    with pytest.raises(DeblurError, match="256x192 and 200x192"):
        deblur_pair(pair[0], pair[1][:, :200])


@pytest.mark.parametrize(
    "change",
    [
        lambda long, short: (long, resize(short, (144, 192))),
        lambda long, short: (to_grey(long), short),
        lambda long, short: (long * 4095, short * 4095),
    ],
    ids=["smaller short shot", "grey long shot", "counts"],
)
def test_shots_of_other_kinds_still_gain(photograph, pair, change):
    long, short = change(*pair)
    truth = change(photograph, pair[1])[0]
    error = np.square(deblur_pair(long, short).image - truth).mean()
    assert error < np.square(long - truth).mean() / 3


def test_a_sharp_long_shot_keeps_its_pixels(photograph):
    long = long_shot(photograph, 0)
    assert psnr(deblur_pair(long, short_shot(photograph)).image, long) > 38


def test_an_intruder_in_the_short_shot_leaves_no_ghost(photograph, pair):
    from skimage import data

    scene, box = photograph.copy(), np.s_[20:70, 180:240]
    scene[box] = data.coffee()[200:250, 300:360] / 255
    traces = {}
    result = deblur_pair(pair[0], short_shot(scene), trace=traces.__setitem__).image
    assert psnr(result[box], photograph[box]) > psnr(pair[0][box], photograph[box]) - 1
    assert traces["confidence"][box].mean() < 0.3 < 0.7 < np.median(traces["confidence"])


def test_large_pairs_are_fused_in_tiles(photograph, pair, monkeypatch):
    monkeypatch.setattr(fusion, "WORKING_SIDE", 128)
    single = deblur_pair(*pair).image
    monkeypatch.setattr(fusion, "TILE_SIDE", 128)
    tiled = deblur_pair(*pair).image
    assert psnr(tiled, photograph) > psnr(pair[0], photograph) + 6
    assert psnr(tiled, single) > 42


@pytest.mark.parametrize(("shift", "turn"), [((0, 0), 0), ((30, -15), 0.2), ((5, 5), np.pi)])
def test_registration_finds_large_changes_of_view(photograph, shift, turn):
    points = np.array([[[90, 60], [170, 130]]], float)
    found = register(cv2.blur(photograph, (15, 3)), short_shot(photograph, shift, turn))
    expected = cv2.transform(points, similarity(CENTRE, shift, turn))
    assert cv2.perspectiveTransform(points, found) == pytest.approx(expected, abs=1.5)


def test_exposure_matching_undoes_another_curve_and_white_balance(photograph, pair):
    dark = (photograph * np.float32([0.3, 0.25, 0.35])) ** 1.2
    guide = match_exposure(pair[0], Guide(dark, np.eye(3)))
    assert guide.linear
    assert psnr(guide.over(pair[0], whole(dark.shape)), photograph) > 32


def test_manual_exposure_follows_the_papers_formula():
    curves = manual_curves(PairSettings(gain=2, bias=12.75, gamma=2))
    assert brightened(np.float32([[0.1]]), curves) == pytest.approx(0.5, abs=1e-3)
    assert manual_curves(PairSettings()) is None


def test_the_mean_pose_is_the_kernels_centre_of_mass(photograph):
    # Most of the exposure rests at the origin, but a third of it lies 6 pixels to the right.
    kernel = np.zeros((1, 13), np.float32)
    kernel[0, [6, 12]] = 2 / 3, 1 / 3
    seen = np.ones(photograph.shape[:2], np.float32)
    shift = mean_pose_shift(convolve(photograph, kernel), photograph, seen, linear=False)
    assert np.median(shift, (0, 1)) == pytest.approx([-2, 0], abs=0.3)


def test_the_short_shots_own_blur_is_removed(photograph):
    shaken = to_encoded(convolve(to_linear(photograph), shake_kernel(np.random.default_rng(9), 11)))
    result = deblur_pair(long_shot(photograph), short_shot(shaken, stops=2))
    assert psnr(result.image, photograph) > psnr(shaken, photograph) + 3


@pytest.mark.parametrize("light", [0.5, 2.5])
def test_the_moon_keeps_its_shape(light):
    distance = np.hypot(*(np.indices((192, 256)) - np.array([[[90]], [[120]]])))
    moon = np.dstack([light * np.clip(35 - distance, 0, 1)] * 3).astype(np.float32)
    short = capture(moon, 4, np.random.default_rng(4))
    result = deblur_pair(long_shot(to_encoded(moon), 27), short).image
    lit = to_encoded(moon) > 0.4
    assert np.count_nonzero((result > 0.4) != lit) < 0.04 * lit.sum()


def test_a_blown_out_page_outweighs_what_passed_before_it():
    page = np.full((192, 256, 3), 1.03, np.float32)
    page[::16], page[:, ::16] = 0.1, 0.1
    passed = cv2.circle(page.copy(), CENTRE, 40, (0.5, 0.5, 0.5), -1)
    long, short = long_shot(passed, 3), short_shot(page, (0, 0), 0, 3)
    matched = match_exposure(long, Guide(short, np.eye(3))).developed().pixels
    assert np.median(matched) == pytest.approx(1.03, abs=0.05)


def test_a_fast_subject_is_moved_to_the_middle_of_its_trail(photograph):
    opacity = np.zeros_like(photograph)
    cv2.circle(opacity, CENTRE, 55, (1, 1, 1), -1)
    ground, subject = (1 - opacity) * 0.4, opacity * photograph
    long = convolve(ground + subject, recentred(line_kernel(25, 0)))
    stopped_short = np.roll(ground + subject, 4, axis=1)
    flow = opacity[..., :2] * np.float32([16, 0])
    change = fast_subject_shift(long, stopped_short, flow, linear=False)
    assert change[96, 128] == pytest.approx((4, 0), abs=0.7)
    assert not change[:, :40].any()


def test_a_flash_keeps_the_features(photograph, pair):
    distance = np.hypot(*(np.indices((192, 256)) - np.array([[[90]], [[120]]])))
    falloff = (0.15 + 1.2 * np.exp(-((distance / 60) ** 2)))[..., None].astype(np.float32)
    flash = short_shot(to_encoded(to_linear(photograph) * falloff), stops=0.5)
    assert psnr(deblur_pair(pair[0], flash).image, photograph) > psnr(pair[0], photograph) + 6


@pytest.mark.parametrize("turns", [1, 3])
def test_shots_a_quarter_turn_apart(photograph, pair, turns):
    result = deblur_pair(pair[0], np.rot90(pair[1], turns))
    assert psnr(result.image, photograph) > psnr(pair[0], photograph) + 7


@pytest.mark.parametrize("short", [Levels(0, 0.125), Levels(0, 1 / 512)])
def test_manual_exposure_acts_on_a_dim_shots_own_values(short):
    long, value = Levels(0, 0.125), 0.001
    curves = manual_curves(PairSettings(gain=4, bias=0.51, gamma=2), short, long)
    found = long.restore(brightened(short.normalise(np.float32([[value]])), curves))
    assert found == pytest.approx((4 * value + 0.002) ** 0.5, rel=0.01)
