"""The script that fits the scores runs from simulated shots to a file that the engines can read."""

import json
import shutil
from importlib.resources import files

import pytest
from click.testing import CliRunner

from deblur_cli.learning.calibration.__main__ import main
from deblur_cli.networks.calibration import shipped_models


@pytest.mark.parametrize(
    ("stage", "refitted"),
    [("analysis", {"blurred", "linear"}), ("search", {"gain", "improves", "poses"})],
)
def test_a_stage_refits_its_own_models_on_the_shipped_measurements(tmp_path, stage, refitted):
    for name in ("astronaut.png", "coffee.png"):
        shutil.copy(files("skimage") / "data" / name, tmp_path)
    output = tmp_path / "out/models.json"
    words = [stage, "--photos", tmp_path, "--shots", 24, "--cache", tmp_path, "--output", output]
    assert CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).exit_code == 0
    new, old = json.loads(output.read_text()), shipped_models()
    assert {name for name in old if new[name] != old[name]} == refitted
    assert all(new[name]["features"] == old[name]["features"] for name in old)
