"""Restoration with a known blur. These use total variation: the learned prior has its own."""

import cv2
import numpy as np
import pytest
from fixtures import KERNEL, blurred

from deblur_cli.core.data_terms import INTENSITY_ONLY, PAN2017
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.errors import DeblurError
from deblur_cli.metrics import psnr
from deblur_cli.nonblind import deconvolve, tv
from deblur_cli.nonblind.highlights import recover_highlights
from deblur_cli.nonblind.tile import Tile
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.simulate.blur import pose_blur
from deblur_cli.simulate.shake import shake_kernel, shake_poses

TV = NonblindSettings(final_prior="tv")
ENCODED = NonblindSettings(final_prior="tv", tone="encoded")
SHAKE = shake_kernel(np.random.default_rng(1), 17)
INNER = np.s_[12:-12, 12:-12]


def noisy(image, deviation=0.003):
    return image + deviation * np.random.default_rng(0).standard_normal(image.shape, np.float32)


def test_light_from_outside_the_frame_does_not_ring(photograph):
    sharp, shot = photograph[INNER], noisy(blurred(photograph, SHAKE))[INNER]
    restored = deconvolve(shot, SHAKE, TV).image
    rim = np.ones(sharp.shape, bool)
    rim[INNER] = False
    assert psnr(restored, sharp) > psnr(shot, sharp) + 8
    assert psnr(restored[rim], sharp[rim]) > psnr(shot[rim], sharp[rim]) + 4


@pytest.mark.parametrize("shape", [(70, 71), (71, 70)])
@pytest.mark.parametrize("kernel_shape", [(4, 6), (5, 4), (3, 5)])
def test_no_shift_for_odd_and_even_sizes(shape, kernel_shape):
    kernel = np.random.default_rng(0).random(kernel_shape, np.float32) ** 3
    shot = np.full(shape, 0.2, np.float32)
    top, left = 20 - kernel_shape[0] // 2, 17 - kernel_shape[1] // 2
    shot[top:, left:][: kernel_shape[0], : kernel_shape[1]] += 0.6 * kernel / kernel.sum()
    restored = deconvolve(shot, kernel, ENCODED).image
    assert restored[20, 17] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("tone", ["linear", "encoded"])
@pytest.mark.parametrize("zoom", [1, 4])
def test_the_tone_is_found(photograph, tone, zoom):
    sharp = np.tile(photograph[..., 1], (zoom // 2 + 1,) * 2)
    kernel = shake_kernel(np.random.default_rng(1), 17 * zoom + 1 - zoom % 2)
    in_light = to_encoded(blurred(to_linear(sharp), kernel))
    shot = noisy(in_light if tone == "linear" else blurred(sharp, kernel))
    assert deconvolve(shot, kernel, TV).tone == tone


@pytest.mark.parametrize("lights", [[(60, 50)], [(40, 40), (50, 200), (150, 120)]])
def test_clipped_lights_do_not_ring(photograph, lights):
    light = to_linear(photograph) * 0.4
    for y, x in lights:
        light[y : y + 9, x : x + 9] = 12
    sharp, shot = to_encoded(light).clip(0, 1), noisy(to_encoded(blurred(light, SHAKE))).clip(0, 1)
    restored = deconvolve(shot, SHAKE, TV.model_copy(update={"tone": "linear"})).image.clip(0, 1)
    y, x = lights[0]
    around = np.s_[y - 35 : y + 45, x - 35 : x + 45]
    assert psnr(restored[around], sharp[around]) > psnr(shot[around], sharp[around]) + 6


def test_holes_in_a_clipped_area_are_lower_bounds_too():
    pixels = np.full((64, 64, 3), 0.3, np.float32)
    pixels[20:40] = np.random.default_rng(0).choice([0.96, 1], (20, 64, 3))
    pixels[50:] = 0.96
    tile = Tile.cut(pixels, np.s_[0:64, 0:64], KERNEL, INTENSITY_ONLY, 0.003, "linear")
    clipped = tile.operator.grid.crop(tile.clipped)
    assert clipped[:, 22:38].all()
    assert not clipped[:, 40:].any()


def test_white_paper_is_not_taken_for_clipped_light():
    page = np.full((120, 200), 255, np.uint8)
    for row in (45, 70):
        cv2.putText(page, "Sharp print", (40, row), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 0)
    page = page.astype(np.float32) / 255
    restored = deconvolve(noisy(blurred(page, SHAKE)).clip(0, 1), SHAKE, ENCODED).image
    assert restored.max() < 1.05
    assert psnr(restored, page) > 28


@pytest.mark.parametrize("deviation", [0.005, 0.04])
def test_strength_follows_the_noise(photograph, deviation):
    sharp = photograph[..., 1]
    shot = noisy(blurred(sharp, SHAKE), deviation)
    result = deconvolve(shot, SHAKE, ENCODED)
    assert result.noise == pytest.approx(deviation, rel=0.3)
    for smoothness in (0.25, 4):
        other = deconvolve(shot, SHAKE, ENCODED.model_copy(update={"smoothness": smoothness}))
        assert psnr(result.image, sharp) > psnr(other.image, sharp)


def test_published_weights_change_the_fit_and_still_restore(photograph):
    shot = noisy(blurred(photograph, SHAKE), 0.01)
    default, published = deconvolve(shot, SHAKE, TV), deconvolve(shot, SHAKE, TV, PAN2017)
    assert not np.allclose(default.image, published.image, atol=0.01)
    assert psnr(published.image, photograph) > psnr(shot, photograph) + 5


@pytest.mark.parametrize(("gain", "offset"), [(1 / 300, 0), (4000, 0), (20, -10), (0.01, 0.5)])
def test_any_range_restores_alike(photograph, gain, offset):
    sharp = photograph[..., 1]
    shot = noisy(blurred(sharp, SHAKE))
    restored = (deconvolve(shot * gain + offset, SHAKE, TV).image - offset) / gain
    assert psnr(restored, sharp) > psnr(deconvolve(shot, SHAKE, TV).image, sharp) - 0.7


@pytest.mark.parametrize("model", ["kernel", "poses"])
def test_tiles_restore_as_one_piece_does(photograph, monkeypatch, model):
    sharp = photograph[..., 1]
    if model == "kernel":
        blur, shot = SHAKE, blurred(sharp, SHAKE)
    else:
        blur = shake_poses(np.random.default_rng(2), sharp.shape, 9, 3)
        shot = pose_blur(sharp, blur)
    whole = deconvolve(noisy(shot), blur, ENCODED).image
    monkeypatch.setattr("deblur_cli.nonblind.tile.LARGEST_GRID_SIDE", 190)
    tiled = deconvolve(noisy(shot), blur, ENCODED).image
    assert psnr(whole, sharp) > psnr(shot, sharp) + 5
    assert not np.array_equal(tiled, whole)
    assert psnr(tiled, sharp) > psnr(whole, sharp) - 0.4


def test_highlights_leave_the_rim_alone_under_poses(photograph):
    sharp = np.minimum(photograph[..., 1] * 1.3, 1)
    poses = shake_poses(np.random.default_rng(2), sharp.shape, 9, 5).centred()
    shot, whole = pose_blur(sharp, poses), (slice(0, 192), slice(0, 256))
    tile = Tile.cut(shot, whole, poses, INTENSITY_ONLY, 0.003, "encoded")
    assert psnr(tile.operator.grid.crop(recover_highlights(tile))[0], sharp) > psnr(shot, sharp)


def test_poses_stay_stable_under_a_weak_prior(photograph, monkeypatch):
    sharp = photograph[..., 1]
    poses = shake_poses(np.random.default_rng(2), sharp.shape, 12, 6).centred()
    shot = noisy(pose_blur(sharp, poses), 0.001)
    monkeypatch.setattr(tv, "ROUNDS", 80)
    restored = deconvolve(shot, poses, ENCODED.model_copy(update={"mu": 1e-4})).image
    assert psnr(restored, sharp) > psnr(shot, sharp) + 5


@pytest.mark.parametrize("shape", [(3, 5), (3, 200), (150, 5, 3), (33, 35, 3)])
@pytest.mark.parametrize("value", [0.0, 0.4, 1.0])
def test_a_flat_picture_of_any_shape_stays_flat(shape, value):
    restored = deconvolve(np.full(shape, value, np.float32), KERNEL, TV).image
    assert restored.shape == shape
    np.testing.assert_allclose(restored, value, atol=2e-3)


@pytest.mark.parametrize(
    ("blur", "cause"),
    [
        (np.zeros((3, 3)), "more than zero"),
        (np.full((3, 3), np.nan), "not finite"),
        (np.ones((3, 41)), "larger than the picture"),
        (np.ones(3), "must have the shape"),
        (PoseWeights(np.zeros((1, 3)), np.ones(1), (40, 30)), "for a 30x40 picture"),
        (PoseWeights(np.full((1, 3), 1e6), np.ones(1), (30, 40)), "more than its size"),
    ],
)
def test_an_unusable_blur_is_refused(blur, cause):
    with pytest.raises(DeblurError, match=cause):
        deconvolve(np.zeros((30, 40), np.float32), blur, TV)
