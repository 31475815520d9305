"""Blur that changes across the frame: fields, subjects, masks, borders and stamps."""

import json
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from fixtures import QUICK, blurred, save, scene_of
from PIL import Image

from deblur_cli import (
    BlindSettings,
    NonblindSettings,
    deblur_blind,
    deconvolve,
    read_kernel,
    read_photo,
)
from deblur_cli.analysis.borders import inside_borders
from deblur_cli.analysis.layers import Layers
from deblur_cli.analysis.picture import Analysis
from deblur_cli.analysis.stamps import without_ghosts
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.local.lattice import lattice
from deblur_cli.blind.local.search import FieldSearch
from deblur_cli.core.blur import blur_thickness
from deblur_cli.core.data_terms import DEFAULT
from deblur_cli.core.field import KernelField
from deblur_cli.core.grid import Grid
from deblur_cli.core.kernels import centre_of_mass, disk_kernel, line_kernel, recentred, spread
from deblur_cli.core.operators.layered import LayeredBlur
from deblur_cli.core.operators.varying import blur_operator
from deblur_cli.core.progress import no_progress
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.files.disk import FileError
from deblur_cli.files.kernel.note import SavedBlur
from deblur_cli.files.kernel.saved import encode_kernel
from deblur_cli.files.photo.mask import read_mask
from deblur_cli.metrics import psnr
from deblur_cli.nonblind.photographic import restore_layers
from deblur_cli.simulate.blur import convolve
from deblur_cli.simulate.shake import shake_kernel

LINE = recentred(line_kernel(15, 0.3))
SHAKE = shake_kernel(np.random.default_rng(1), 17)
ENCODED = NonblindSettings(tone="encoded")
BOX, FAR = np.s_[70:230, 110:290], np.s_[:, :40]


def noisy(picture):
    return np.float32(picture + np.random.default_rng(0).normal(0, 0.004, picture.shape)).clip(0, 1)


@pytest.fixture(scope="module")
def scene():
    from skimage import data

    return np.float32(data.stereo_motorcycle()[0][100:400, 150:550] / 255)


@pytest.fixture(scope="module")
def subject(scene):
    """The shot, the sharp picture, and the subject's opacity."""
    from sklearn.datasets import load_sample_image

    ground, opacity = np.float32(load_sample_image("china.jpg")[127:, :400] / 255), 0 * scene
    cv2.ellipse(opacity, (200, 150), (105, 95), 0, 0, 360, (1, 1, 1), -1)
    moved, cover = blurred(to_linear(scene) * opacity, LINE), blurred(opacity, LINE)
    shot = noisy(to_encoded(moved + to_linear(ground) * (1 - cover)))
    return shot, scene * opacity + ground * (1 - opacity), opacity[..., 0]


def growing_field(shape):
    cells = KernelField(np.ones((3, 4, 1, 1), "f4"), 100, shape[:2])
    return cells.with_kernels([line_kernel(6 + 3 * x, 0.15 * y) for y, x in np.ndindex(3, 4)])


def blurred_by(field, picture):
    grid = Grid.around(picture.shape, (41, 41))
    return grid.crop(blur_operator(field, grid).forward(grid.extend(picture)))


@pytest.mark.parametrize("has_subject", [False, True])
def test_the_adjoint_is_exact(has_subject):
    rng, grid = np.random.default_rng(0), Grid.around((130, 170), (30, 30))
    operator = blur_operator(growing_field((300, 400)), grid, origin=(57, 83))
    if has_subject:
        operator = LayeredBlur(operator, grid.embed(rng.random((130, 170)) > 0.3), 9)
    x, y = rng.standard_normal((2, *grid.shape), np.float32)
    assert np.vdot(operator.forward(x), y) == pytest.approx(np.vdot(x, operator.adjoint(y)), 1e-3)
    np.testing.assert_allclose(operator.forward(0 * x + 1), 1, atol=1e-4)


def test_a_crop_of_a_field_blurs_as_the_whole_does(scene):
    field, grey = growing_field(scene.shape), scene[..., 1]
    part = blurred_by(field.reframed((200, 250), (-57, -83)), grey[57:257, 83:333])
    np.testing.assert_allclose(
        part[20:-20, 20:-20], blurred_by(field, grey)[77:237, 103:313], atol=0.02
    )


def test_local_kernels_are_found_centred_saved_and_read_back(deblur, scene):
    sharp = scene[..., 1]
    shot = noisy(blurred_by(growing_field(sharp.shape), sharp))
    save("in.png", shot)
    done = deblur(
        "blind-deblur",
        "in.png",
        "-o",
        "out.png",
        "--motion",
        "local",
        "--json",
        "--save-kernel",
        "k.png",
    )
    assert json.loads(done.stdout)["motion"] == "local"
    result, field = read_photo("out.png").pixels, read_kernel("k.png").blur
    assert psnr(result, sharp) > psnr(shot, sharp) + 3
    assert spread(field.local_kernel(380, 150)) > 2 * spread(field.local_kernel(20, 150))
    for kernel in field.each:
        np.testing.assert_allclose(centre_of_mass(kernel), field.reach, atol=0.1)
    assert deblur("nonblind", "in.png", "k.png", "-o", "again.png").exit_code == 0
    np.testing.assert_allclose(read_photo("again.png").pixels, result, atol=0.004)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".csv", ".npy", ".mat"])
def test_a_field_is_stored_exactly_as_version_2(tmp_path, subject, suffix):
    field, path = growing_field((300, 400)).confined(subject[2]), tmp_path / f"k{suffix}"
    path.write_bytes(encode_kernel(SavedBlur(field, "linear"), path))
    saved = read_kernel(path)
    assert b'"version":2' in path.read_bytes() and saved.tone == "linear"
    np.testing.assert_array_equal(saved.blur.kernels, field.kernels)
    np.testing.assert_array_equal(saved.blur.support_plane(), field.support_plane())
    assert np.abs(field.support_plane() - subject[2]).mean() < 0.02
    assert b'"version":1' in encode_kernel(SavedBlur(LINE), path)


@pytest.mark.parametrize("pointer", ["none", "region", "mask"])
def test_a_moving_subject_gains_and_distant_pixels_stay(subject, pointer):
    shot, sharp, opacity = subject
    settings = BlindSettings(region=(110, 70, 180, 160) if pointer == "region" else None)
    result = deblur_blind(shot, settings, mask=opacity if pointer == "mask" else None).image
    assert psnr(result[BOX], sharp[BOX]) > psnr(shot[BOX], sharp[BOX]) + 3
    np.testing.assert_array_equal(result[FAR], shot[FAR])


def test_the_hidden_ground_does_not_ring_into_a_plain_subject(scene):
    opacity = np.zeros(scene.shape[:2], np.float32)
    opacity[BOX] = 1
    ground = (np.indices(opacity.shape).sum(axis=0) // 9 % 2 * 0.8 + 0.1).astype(np.float32)
    cover = convolve(opacity, LINE)
    shot, layers = noisy(0.3 * cover + ground * (1 - cover)), Layers(opacity)
    result = restore_layers(Analysis(shot), LINE, layers, ENCODED, DEFAULT, no_progress).image
    assert result[BOX][12:-12, 12:-12].std() < 0.004


def test_a_field_of_wide_disks_is_refined_only_at_a_reduced_size(scene):
    disk = disk_kernel(12)
    search = FieldSearch(scene_of(noisy(convolve(scene, disk))), Candidate(disk, 0).at(2))
    field = search.refined(search.from_kernel(), no_progress).blur
    assert 8 < blur_thickness(field, field.shape) < 15


def test_a_field_is_as_thick_as_most_of_its_kernels():
    kernels = [disk_kernel(1), *[disk_kernel(15)] * 15]
    field = lattice((400, 400), 100).with_kernels(kernels)
    assert blur_thickness(field, field.shape) == pytest.approx(30, abs=2)


def test_a_known_blur_spares_the_part_that_it_does_not_fit(subject):
    shot, sharp, _ = subject
    result = deconvolve(shot, LINE, NonblindSettings(tone="linear")).image
    assert psnr(result[BOX], sharp[BOX]) > psnr(shot[BOX], sharp[BOX]) + 3
    assert psnr(result[150:, :60], shot[150:, :60]) > 40


def framed(picture):
    return np.pad(picture, ((20, 20), (12, 12), (0, 0)), constant_values=1)


def stamped(picture):
    ink = cv2.putText(
        np.zeros(picture.shape, "u1"), "2021/03/07", (60, 170), 2, 1, (255,) * 3, 2, cv2.LINE_AA
    )
    return picture + np.float32(ink / 255) * (np.float32([1, 0.9, 0.1]) - picture)


def with_hot_pixels(picture):
    picture = picture.copy()
    picture[20::37, 15::41] = 1
    return picture


@pytest.mark.parametrize("added", [framed, stamped, with_hot_pixels])
def test_what_was_added_afterwards_does_not_ring(scene, added):
    scene = scene[:200, :280]
    shot = noisy(blurred(scene, SHAKE))
    plain = psnr(deconvolve(shot, SHAKE, ENCODED).image, scene)
    truth = scene if added is with_hot_pixels else added(scene)
    assert psnr(deconvolve(added(shot), SHAKE, ENCODED).image, truth) > plain - 3


def test_only_an_abrupt_flat_strip_is_a_border(scene):
    assert inside_borders(framed(scene)) == np.s_[20:320, 12:412]
    assert inside_borders(blurred(framed(scene), np.ones((9, 9), "f4") / 81)) == np.s_[0:340, 0:424]


def test_a_mask_reads_alike_however_it_was_saved(tmp_path):
    mask = np.zeros((64, 96), np.uint8)
    mask[16:40, 32:64] = 255
    grey, clear = Image.fromarray(mask), Image.new("RGB", (96, 64))
    clear.putalpha(grey)
    forms = {
        "grey.png": grey, "bits.tif": grey.convert("1"), "palette.png": grey.convert("P"),
        "lossy.jpg": grey, "paint.png": clear, "labels.png": Image.fromarray(mask // 255),
        "red.png": Image.fromarray(np.dstack([mask, 0 * mask, 0 * mask])),
        "double.png": grey.resize((192, 128), Image.NEAREST),
    }  # fmt: skip
    for name, picture in forms.items():
        picture.save(tmp_path / name)
        np.testing.assert_allclose(read_mask(tmp_path / name, (64, 96), 1), mask / 255, atol=0.02)
    with pytest.raises(FileError, match="96x64, but the picture is 64x64"):
        read_mask(tmp_path / "grey.png", (64, 64), 1)


def test_nonblind_changes_only_the_mask_and_never_replaces_it(deblur, photograph):
    mask = np.zeros(photograph.shape[:2], np.float32)
    save("in.png", blurred(photograph, LINE))
    save("black.png", mask)
    mask[:, 150:] = 1
    save("mask.png", mask)
    command = ("nonblind", "in.png", "motion:15,17", *QUICK, "--overwrite", "--mask")
    assert deblur(*command, "mask.png", "-o", "out.png").exit_code == 0
    change = np.abs(read_photo("out.png").pixels - read_photo("in.png").pixels)
    assert not change[:, :120].any() and change[:, 150:].mean() > 0.01
    assert deblur(*command, "mask.png", "-o", "mask.png").exit_code == 2
    refused = deblur(*command, "black.png", "-o", "none.png")
    assert "all black" in refused.stderr and not Path("none.png").exists()


def test_force_restores_a_soft_ground_and_leaves_what_is_in_focus(photograph):
    soft = to_encoded(convolve(to_linear(photograph), disk_kernel(3)))
    shot = np.hstack([photograph[:, :128], soft[:, 128:]])
    image = deblur_blind(shot, BlindSettings(force=True)).image
    near, far = np.s_[:, :112], np.s_[:, 144:]
    assert psnr(image[far], photograph[far]) > psnr(shot[far], photograph[far]) + 1.5
    assert psnr(image[near], shot[near]) > 36


def test_a_mark_that_has_the_blur_is_no_stamp(photograph):
    ghosted = np.zeros((9, 9), np.float32)
    ghosted[0, 0] = ghosted[-1, -1] = 0.5
    scene = np.vstack([photograph, photograph[::-1]])
    write = partial(
        cv2.putText, text="56.78 26.00", fontFace=0, fontScale=1, color=255, thickness=2
    )
    printed, stamp = (write(np.zeros(scene.shape[:2], "u1"), org=(20, y)) / 255 for y in (90, 300))
    shot = noisy(blurred(np.float32(scene * (1 - printed[..., None])), ghosted))
    shot += stamp[..., None] * (1 - shot)
    marks = cv2.dilate(np.float32(printed + stamp > 0), np.ones((3, 3), np.uint8))
    seen = without_ghosts(1 - marks, shot, ghosted)
    assert seen[printed > 0].min() == 1 and seen[stamp > 0].max() == 0
