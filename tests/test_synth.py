from typing import get_args

import numpy as np
import pytest
from scipy import ndimage

from deblur_cli.core.srgb import to_linear
from deblur_cli.files.kernel.saved import read_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.model import Photo
from deblur_cli.metrics import kernel_similarity, psnr
from deblur_cli.settings.synth import BlurKind, SynthSettings
from deblur_cli.simulate.blur import change_view, pose_blur, simple_blur
from deblur_cli.simulate.sensor import FULL_WELL, capture
from deblur_cli.simulate.shake import shake_kernel, shake_poses
from deblur_cli.simulate.shots import synthesise


def rng(seed=0):
    return np.random.default_rng(seed)


def offset_from_centre(kernel):
    return np.subtract(ndimage.center_of_mass(kernel), np.array(kernel.shape) // 2)


@pytest.mark.parametrize("size", [3, 11, 27])
def test_shake_kernels_are_centred_and_fill_their_size(size):
    for seed in range(10):
        kernel = shake_kernel(rng(seed), size)
        assert kernel.shape == (size, size)
        assert kernel.min() >= 0
        assert kernel.sum() == pytest.approx(1)
        assert kernel[1:-1, 1:-1].sum() < 1 - 1e-5
        np.testing.assert_allclose(offset_from_centre(kernel), 0, atol=1e-3)


def test_a_point_is_blurred_into_the_local_kernel_of_the_poses():
    point = np.zeros((200, 300), np.float32)
    point[40, 250] = 1
    poses = shake_poses(rng(), point.shape, 10, 4)
    streak = pose_blur(point, poses)
    assert kernel_similarity(streak, poses.local_kernel(250, 40)) > 0.98
    np.testing.assert_allclose(ndimage.center_of_mass(streak), (40, 250), atol=0.1)


def test_linear_blur_has_its_length_and_no_shift():
    point = np.zeros((61, 61), np.float32)
    point[30, 30] = 1
    streak = simple_blur(point, "linear", 24, rng())
    variance = (streak * ((np.indices(point.shape) - 30) ** 2).sum(axis=0)).sum()
    assert variance == pytest.approx(24**2 / 12, rel=0.02)
    np.testing.assert_allclose(offset_from_centre(streak), 0, atol=0.05)


@pytest.mark.parametrize("blur", get_args(BlurKind))
@pytest.mark.parametrize("stops", [0, 3])
def test_every_blur_keeps_shape_and_brightness(photograph, blur, stops):
    sharp = photograph[:96, :128, 1] if stops else photograph[:96, :128]
    shots = synthesise(sharp, SynthSettings(blur=blur, size=11, stops=stops), rng())
    for shot in (shots.blurred, shots.noisy):
        assert (shot.shape, shot.dtype) == (sharp.shape, np.float32)
    assert 15 < psnr(shots.blurred, sharp) < 33
    assert shots.blurred.mean() == pytest.approx(sharp.mean(), abs=0.02)


def test_sensor_noise_grows_with_the_root_of_the_light():
    dim, bright = (
        to_linear(capture(np.full((200, 200), v, np.float32), 3, rng())) for v in (0.2, 0.8)
    )
    assert bright.std() / dim.std() == pytest.approx(2, rel=0.05)
    assert bright.std() < np.sqrt(bright.mean() / FULL_WELL)  # grain is correlated, so softer
    assert bright.mean() == pytest.approx(0.1, rel=0.3)


def test_view_changes_only_when_asked(photograph):
    np.testing.assert_array_equal(change_view(photograph, 0, rng()), photograph)
    assert psnr(change_view(photograph, 0.05, rng()), photograph) < 20


def test_command_writes_the_true_kernel_and_the_stated_noise(deblur, tmp_path, photograph):
    write_photo(tmp_path / "a.png", Photo(photograph * 0.5 + 0.25, np.dtype(np.uint16)))
    done = deblur("synth", "a.png", "-o", "out", "--blurred-noise", 0, "--view", 0, "--noise", 5)
    assert done.exit_code == 0
    sharp, blurred, noisy = (
        read_photo(tmp_path / name).pixels
        for name in ("a.png", "out/blurred/a.png", "out/noisy/a.png")
    )
    kernel = read_kernel(tmp_path / "out/kernels/a.png").blur
    np.testing.assert_allclose(blurred, ndimage.convolve(sharp, kernel[..., None]), atol=1e-4)
    assert 255 * np.std(noisy - sharp) == pytest.approx(5, rel=0.02)


def test_shots_depend_only_on_seed_and_name_and_a_bad_file_costs_only_itself(
    deblur, tmp_path, photograph
):
    for name in ("a.png", "b.png"):
        write_photo(tmp_path / "in" / name, Photo(photograph))
    (tmp_path / "in/0.png").write_text("not a picture")
    done = deblur("synth", "in", "-o", "all", "-j", 1)
    assert (done.exit_code, done.stderr.count("0.png")) == (1, 1)
    deblur("synth", "in/b.png", "-o", "one")
    deblur("synth", "in/b.png", "-o", "other", "--seed", 1)
    a, b, alone, reseeded = (
        (tmp_path / folder / "blurred" / name).read_bytes()
        for folder, name in (
            ("all", "a.png"),
            ("all", "b.png"),
            ("one", "b.png"),
            ("other", "b.png"),
        )
    )
    assert b == alone
    assert len({a, b, reseeded}) == 3


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        (["a.png", "-o", "out", "--size", 200], 1, "too small"),
        (["a.png", "-o", "a.png"], 2, "must be a folder"),
        ([".", "-o", "out"], 2, "would both be written"),
        (["missing.png", "-o", "out"], 1, "no such file"),
    ],
)
def test_refusals(deblur, tmp_path, photograph, args, code, cause):
    for name in ("a.png", "a.jpg"):
        write_photo(tmp_path / name, Photo(photograph))
    done = deblur("synth", *args)
    assert done.exit_code == code
    assert cause in done.stderr
    assert not (tmp_path / "out").exists()
