"""The PyTorch twins compute what the engines do, with the shipped weights and constants."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from deblur_cli import NonblindSettings, deconvolve
from deblur_cli.blind.refiner import View, refine_once
from deblur_cli.core import srgb
from deblur_cli.core.data_terms import INTENSITY_ONLY, PAN2017
from deblur_cli.core.grid import to_planes
from deblur_cli.learning.networks import camera, image_prior, kernel_refiner, pair_fusion
from deblur_cli.learning.networks.__main__ import SHIPPED, TASKS
from deblur_cli.learning.networks.onnx_files import load_networks, save_networks
from deblur_cli.learning.networks.rounding import Rounding
from deblur_cli.networks import runtime
from deblur_cli.networks.constants import COARSE_REDUCTIONS, FINE_REDUCTIONS
from deblur_cli.networks.runtime import run_network
from deblur_cli.nonblind.learned import restore_learned, run_stages
from deblur_cli.nonblind.tile import Tile
from deblur_cli.pair.fusion.flow import align, network_inputs
from deblur_cli.pair.guide import Guide, pixel_positions, whole
from deblur_cli.simulate.blur import change_view, convolve
from deblur_cli.simulate.sensor import capture, gaussian_noise
from deblur_cli.simulate.shake import shake_kernel


@pytest.fixture(autouse=True)
def float32():
    """Gradients would switch the convolutions to bfloat16."""
    with torch.no_grad():
        yield


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    """A task with the shipped weights. It and the engines compute in floats, to compare exactly."""
    shutil.copytree(SHIPPED, folder := tmp_path / "networks")
    monkeypatch.setattr(runtime, "files", lambda _: tmp_path)
    monkeypatch.setattr(runtime, "_load", runtime._load.__wrapped__)

    def load(name):
        load_networks(task := TASKS[name](), SHIPPED)
        for part in task.modules():
            if isinstance(part, Rounding):
                part.is_on = False
        save_networks(task, folder)
        load_networks(task, folder)
        return task

    return load


def batch(image):
    return torch.tensor(to_planes(image))[None]


def assert_close(found, expected, tolerance):
    np.testing.assert_allclose(found[0], expected, rtol=tolerance, atol=tolerance)


def test_the_tone_curve():
    values = np.linspace(-0.5, 4, 5000, dtype=np.float32)
    assert_close(camera.to_linear(torch.tensor(values)[None]), srgb.to_linear(values), 1e-6)
    assert_close(camera.to_encoded(torch.tensor(values)[None]), srgb.to_encoded(values), 1e-6)


@pytest.mark.parametrize("terms", [INTENSITY_ONLY, PAN2017.kernel], ids=["intensity", "edges"])
@pytest.mark.parametrize("lamps", [False, True])
def test_the_prior(shipped, photograph, terms, lamps):
    rng = np.random.default_rng(0)
    kernel, light = shake_kernel(rng, 11), srgb.to_linear(photograph[:100, :100] * 0.8)
    if lamps:
        light[20:26, 30:36] = light[70:75, 60:68] = 12
    colour = capture(convolve(light, kernel), 0, rng)
    tiles = [
        replace(Tile.cut(pixels, np.s_[0:100, 0:100], kernel, terms, 0.02, tone), white_noise=0.006)
        for pixels in (colour, colour[..., 1])
        for tone in ("linear", "encoded")
    ]
    assert all((tile.clipped.sum() > 50) == lamps for tile in tiles)
    trained = torch.stack(list(shipped("prior").run_stages(tiles)), 1)
    for tile, stages in zip(tiles, trained, strict=True):
        for found, expected in zip(stages, run_stages(tile), strict=True):
            assert_close(found[None, : len(expected)], expected, 1e-3)


@pytest.mark.parametrize("tone", ["linear", "encoded"])
def test_training_measures_the_noise_and_cuts_the_tile_as_the_engine_does(photograph, tone):
    rng = np.random.default_rng(0)
    kernel, settings = shake_kernel(rng, 11), NonblindSettings(tone=tone)
    blurred = capture(convolve(srgb.to_linear(photograph[:, :192]) * 1.3, kernel), 0, rng)
    tile = image_prior.engine_tile(to_planes(blurred), kernel, 10, tone, INTENSITY_ONLY)
    expected = deconvolve(blurred[10:-10, 10:-10], kernel, settings)
    assert tile.noise == pytest.approx(expected.noise)
    found = tile.operator.grid.crop(restore_learned(tile, settings))
    np.testing.assert_allclose(found, to_planes(expected.image), atol=1e-5)


@pytest.mark.parametrize("size", [11, 33])
@pytest.mark.parametrize("gain", [0.9, 1.4], ids=["unclipped", "clipped"])
def test_the_refiner(shipped, photograph, size, gain):
    rng, task = np.random.default_rng(1), shipped("refiner")
    truth = shake_kernel(rng, size)
    grey = gaussian_noise(convolve(photograph[:, :192, 1] * gain, truth), 0.005, rng).clip(0, 1)
    view = View.of(grey, size + 8, grey == 1)
    kernel = cv2.GaussianBlur(np.pad(truth, 2), (5, 5), 1)
    expected = refine_once([view], kernel)

    blurred, seen = batch(view.grid.extend(grey)), batch(view.seen)
    level, scale, usable = kernel_refiner.view_of(blurred, seen, blurred == 1)
    square = batch(np.pad(kernel, (len(expected) - len(kernel)) // 2))
    found, _ = task.refine_once((blurred - level) * scale, seen, usable, square)
    assert np.abs(found[0, 0].numpy() - expected).sum() < 1e-4


def test_fusion(shipped, photograph):
    rng, task = np.random.default_rng(2), shipped("fusion")
    sharp = cv2.resize(photograph, (256, 256))
    blurred = convolve(sharp, shake_kernel(rng, 15))
    guide = Guide(gaussian_noise(change_view(sharp, 0.02, rng), 0.03, rng), np.eye(3))
    flow = align(blurred, guide, COARSE_REDUCTIONS + FINE_REDUCTIONS, None)
    warped, valid = guide.at(pixel_positions(whole(sharp.shape)) + flow.shift)
    fused, _ = run_network("fuse", **network_inputs(blurred, warped, valid, flow.log_uncertainty))

    source = batch(np.dstack([guide.pixels, np.ones_like(valid)]))
    *_, (_, shift, log_uncertainty) = task.align(batch(blurred), source)
    found, _ = task.fuser(batch(blurred), *pair_fusion.warp(source, shift), log_uncertainty)
    # Means, since a pixel on the guide's edge may fall either way.
    assert (shift - batch(flow.shift)).abs().mean() < 1e-4
    assert (log_uncertainty - batch(flow.log_uncertainty)).abs().mean() < 1e-4
    assert np.abs(found[0].numpy() - fused).mean() < 1e-5
