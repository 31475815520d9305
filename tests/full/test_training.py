"""Training resumes from the shipped networks, repeats itself, and writes what the engines run."""

import json
import shutil
from collections import Counter
from importlib.resources import files

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from click.testing import CliRunner

from deblur_cli.learning.networks.__main__ import SHIPPED, TASKS, main
from deblur_cli.learning.networks.onnx_files import load_networks, save_networks
from deblur_cli.learning.networks.rounding import Rounding


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos/trip").mkdir(parents=True)
    shutil.copy(files("skimage") / "data" / "astronaut.png", tmp_path / "photos/trip/a.PNG")
    (tmp_path / "photos/notes.txt").write_text("not a photograph")
    return tmp_path / "photos"


def train(name, photos, output, *options):
    arguments = [name, "--photos", photos, "--output", output, "--steps", 2, "--batch", 1, *options]
    return CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)


def loaded(name, folder):
    task = TASKS[name]()
    load_networks(task, folder)
    return task


def distance(name, first, second):
    """The mean difference of the weights in two folders."""
    ours, theirs = (
        torch.cat([weight.detach().flatten() for weight in loaded(name, folder).parameters()])
        for folder in (first, second)
    )
    return float((ours - theirs).abs().mean())


@pytest.mark.parametrize("name", TASKS)
def test_loading_and_exporting_again_gives_the_same_networks(name, tmp_path):
    torch.manual_seed(0)
    task = loaded(name, SHIPPED)
    save_networks(task, tmp_path)
    for file_name, export in task.exports().items():
        old, new = (
            onnxruntime.InferenceSession(folder / f"{file_name}.onnx")
            for folder in (SHIPPED, tmp_path)
        )
        feed = {key: batch.numpy() for key, batch in export.inputs.items()}
        with torch.no_grad():
            direct = export.module(*export.inputs.values())
        direct = direct if isinstance(direct, tuple) else [direct]
        outputs = zip(old.run(None, feed), new.run(None, feed), direct, strict=True)
        for shipped, again, in_torch in outputs:
            np.testing.assert_array_equal(again, shipped)
            if any(isinstance(m, Rounding) and m.is_on for m in export.module.modules()):
                # A value halfway between two levels may fall either way, and others follow it.
                assert np.abs(in_torch.numpy() - shipped).mean() < 0.06 * shipped.std()
            else:
                np.testing.assert_allclose(in_torch, shipped, rtol=1e-3, atol=1e-3)
        before, after = (session.get_modelmeta().custom_metadata_map for session in (old, new))
        assert before.keys() == after.keys()
        for key in before:
            np.testing.assert_allclose(json.loads(after[key]), json.loads(before[key]), rtol=1e-6)


@pytest.mark.parametrize("name", TASKS)
def test_a_seed_repeats_training_from_the_shipped_weights(name, photos, tmp_path):
    written = []
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert train(name, photos, tmp_path / folder, "--seed", seed).exit_code == 0
        written.append([path.read_bytes() for path in sorted((tmp_path / folder).iterdir())])
    assert written[0] == written[1]
    assert all(ours != theirs for ours, theirs in zip(written[0], written[2], strict=True))
    assert 0 < distance(name, tmp_path / "a", SHIPPED) < 1e-4


def test_training_starts_anew_or_from_an_earlier_run(photos, tmp_path):
    train("refiner", photos, tmp_path / "new", "--from-scratch")
    train("refiner", photos, tmp_path / "next", "--start", tmp_path / "new")
    assert distance("refiner", tmp_path / "new", SHIPPED) > 1e-2
    assert 0 < distance("refiner", tmp_path / "new", tmp_path / "next") < 1e-4


def test_a_network_from_scratch_ends_in_bytes_that_cannot_overflow(photos, tmp_path):
    train("fusion", photos, tmp_path, "--from-scratch")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "as-run.onnx")
    onnxruntime.InferenceSession(tmp_path / "fuse.onnx", options)
    graph = onnx.load(options.optimized_model_filepath).graph
    kinds = Counter(node.op_type for node in graph.node)
    assert kinds["QLinearConv"] > 3 * kinds["Conv"] > 0
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    filters = [stored[node.input[3]] for node in graph.node if node.op_type == "QLinearConv"]
    assert 2 * 255 * max(int(np.abs(weights).max()) for weights in filters) < 2**15


def test_unusable_folders_are_named(photos, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "edges.onnx").write_text("not a network")
    for option, cause in (
        ("--photos", "no photographs"),
        ("--fonts", "no TrueType fonts"),
        ("--start", "edges.onnx: does not hold"),
    ):
        result = train("refiner", photos, tmp_path / "out", option, other)
        assert result.exit_code == 1 and cause in result.output
