"""The training code runs, and the engines compute what was trained."""

import shutil
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import ImageFont

from deblur_cli.core.data_terms import INTENSITY_ONLY
from deblur_cli.learning.networks.__main__ import TASKS, main
from deblur_cli.learning.networks.export import write_onnx
from deblur_cli.networks import runtime as network
from deblur_cli.networks.constants import NOISE_FLOOR
from deblur_cli.nonblind import learned
from deblur_cli.nonblind.tile import Tile
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.simulate.blur import convolve
from deblur_cli.simulate.shake import shake_kernel


@pytest.fixture
def exported(tmp_path, monkeypatch):
    """The folder that the engines load their networks from."""
    (tmp_path / "networks").mkdir()
    monkeypatch.setattr(network, "files", lambda _: tmp_path)
    network._load.cache_clear()
    yield tmp_path / "networks"
    network._load.cache_clear()


@pytest.mark.parametrize("name", TASKS)
def test_training_changes_the_weights_and_exports_them(name, tmp_path, exported):
    sources = tmp_path / "sources"
    sources.mkdir()
    shutil.copy(files("skimage") / "data" / "astronaut.png", sources)
    (sources / "font.ttf").write_bytes(ImageFont.load_default(12).font_bytes)
    options = f"--minutes 0.03 --rate 30 --batch 1 --scenes 2 --work {tmp_path} --output {exported}"
    CliRunner().invoke(main, [name, *options.split()], catch_exceptions=False)

    torch.manual_seed(0)
    task = TASKS[name]()
    fresh = torch.nn.utils.parameters_to_vector(task.parameters()).detach()
    task.load_state_dict(torch.load(tmp_path / f"{name}.pt"))
    moved = (torch.nn.utils.parameters_to_vector(task.parameters()) - fresh).abs().max()
    assert 3e-4 < moved < 0.1
    for file_name, export in task.exports().items():
        expected = export.module(**export.inputs)
        expected = expected[0] if isinstance(expected, tuple) else expected
        inputs = {key: batch[0].numpy() for key, batch in export.inputs.items()}
        found = network.run_network(file_name, **inputs)[0]
        assert found == pytest.approx(expected[0].detach().numpy(), rel=0.02, abs=2e-3)


@pytest.mark.parametrize("tone", ["linear", "encoded"])
def test_the_prior_runs_as_it_trains(photograph, tone, exported, monkeypatch):
    torch.manual_seed(0)
    task = TASKS["prior"]()
    for file_name, export in task.exports().items():
        write_onnx(export, exported / f"{file_name}.onnx")
    monkeypatch.setattr(learned, "CAUTION", 1.0)
    kernel = shake_kernel(np.random.default_rng(0), 11)
    pixels = convolve(photograph * 0.9, kernel)[:140, :140]
    window = np.s_[0:140, 0:140]
    tile = Tile.cut(pixels, window, kernel, INTENSITY_ONLY, 0.01, tone)
    tile = replace(tile, white_noise=0.01)
    found = learned.restore_learned(tile, NonblindSettings())

    grid = tile.operator.grid
    blurred = grid.extend(grid.crop(tile.blurred))
    shot = {"linear": tone == "linear", "grey": False, "noise": 0.01 + NOISE_FLOOR, "terms": 1.0}
    with torch.no_grad():
        expected = task.restore(
            torch.tensor(blurred)[None],
            torch.tensor(tile.inside)[None, None],
            torch.tensor(kernel)[None, None],
            {key: torch.tensor(value).view(1, 1, 1, 1) for key, value in shot.items()},
        )[-1][0].numpy()
    assert np.abs(grid.crop(found - expected)).mean() < 1e-3
    assert np.abs(grid.crop(found - blurred)).mean() > 1e-2
