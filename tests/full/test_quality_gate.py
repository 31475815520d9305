"""The quality gate notices a network that is slightly off."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

ROOT = Path(__file__).parents[2]


def scale_outputs(path, factor):
    model = onnx.load(path)
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.float32(factor), "factor"))
    for output in graph.output:
        graph.node.append(helper.make_node("Mul", [output.name, "factor"], [f"{output.name}*"]))
        output.name += "*"
    onnx.save(model, path)


def gate_on_a_copy(folder, network, factor, cases):
    for part in ("deblur_cli", "configs", "quality", "samples"):
        shutil.copytree(ROOT / part, folder / part)
    scale_outputs(folder / f"deblur_cli/networks/{network}.onnx", factor)
    command = [sys.executable, "-m", "quality", cases]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


# Later steps undo such a slip in `edges`, `kernel` and `align`, so their results hardly change.
@pytest.mark.parametrize(
    ("network", "case"),
    [
        ("prior0", "nonblind-shake"),
        ("prior1", "nonblind-soft-lens"),
        ("prior2", "nonblind-clean"),
        ("prior3", "nonblind-clean"),
        ("prior4", "nonblind-clean"),
        ("fuse", "fusion-shake"),
    ],
)
def test_the_gate_fails_when_a_network_is_scaled(tmp_path, network, case):
    run = gate_on_a_copy(tmp_path, network, 0.97, case)
    assert run.returncode == 1 and "FAILED: below its floor" in run.stdout


def test_the_gate_passes_on_a_copy_that_is_scaled_by_one(tmp_path):
    run = gate_on_a_copy(tmp_path, "prior4", 1.0, "nonblind-clean")
    assert run.returncode == 0 and "0 of 1 cases failed" in run.stdout
