"""A task's networks as ONNX files, which are also its checkpoints."""

import io
import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from torch import nn

from deblur_cli.errors import DeblurError
from deblur_cli.learning.networks.rounding import LARGEST_WEIGHT, RoundedConv, Rounding
from deblur_cli.learning.networks.task import Export, TrainingTask

SHIPPED = Path(str(files("deblur_cli") / "networks"))
# Larger float filters are stored as bytes, smaller ones as half floats: all stay under 16 MB.
BYTE_THRESHOLD = 30_000


@torch.no_grad()
def save_networks(task: TrainingTask, folder: Path) -> None:
    for name, export in task.exports().items():
        partial = folder / f"{name}.partial"
        partial.write_bytes(_model(export).SerializeToString())
        partial.replace(folder / f"{name}.onnx")


@torch.no_grad()
def load_networks(task: TrainingTask, folder: Path) -> None:
    """Give `task` the weights that ONNX Runtime computes with: the inverse of `save_networks`."""
    for name, export in task.exports().items():
        path = folder / f"{name}.onnx"
        try:
            model = onnx.load(path)
            _load(export.module, _weights(model.graph))
        except (DecodeError, RuntimeError) as error:
            raise DeblurError(f"{path}: does not hold the weights of this network") from error
        constants = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
        for key, parameter in export.log_constants.items():
            parameter.copy_(torch.tensor(constants[key]).log())


def _load(network: nn.Module, weights: dict[str, torch.Tensor]) -> None:
    """A file from before the rounding started holds no steps."""
    idle = {}
    for name, part in network.named_modules():
        if isinstance(part, Rounding):
            part.is_on = f"{name}.step" in weights
            idle[f"{name}.step"] = torch.zeros(())
    network.load_state_dict(idle | weights)


def _model(export: Export) -> onnx.ModelProto:
    buffer = io.BytesIO()
    sized = [name for name, example in export.inputs.items() if example.shape[-1] > 1]
    torch.onnx.export(
        export.module,
        tuple(export.inputs.values()),
        buffer,
        input_names=list(export.inputs),
        dynamic_axes={name: {2: f"{name}_height", 3: f"{name}_width"} for name in sized},
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load_from_string(buffer.getvalue())
    rounded = {
        f"{name}.weight"
        for name, part in export.module.named_modules()
        if isinstance(part, RoundedConv) and part.rounding.is_on
    }
    _compact(model.graph, rounded)
    constants = {key: json.dumps(log.exp().tolist()) for key, log in export.log_constants.items()}
    helper.set_model_props(model, constants)
    return model


def _weights(graph: onnx.GraphProto) -> dict[str, torch.Tensor]:
    """Undoes `_compact`."""
    weights = {t.name: torch.tensor(numpy_helper.to_array(t)).float() for t in graph.initializer}
    for name in [name.removesuffix(".unit") for name in weights if name.endswith(".unit")]:
        stored, unit = weights.pop(f"{name}.stored"), weights.pop(f"{name}.unit")
        weights[name] = stored * unit.view(-1, 1, 1, 1)
    return weights


def _compact(graph: onnx.GraphProto, rounded: set[str]) -> None:
    """The `rounded` filters are stored and run as bytes. ONNX Runtime turns the others back
    into floats once, on loading."""
    for node in graph.node:
        node.name = ""
    for tensor in [tensor for tensor in graph.initializer if len(tensor.dims) == 4]:
        name, weight = tensor.name, numpy_helper.to_array(tensor)
        stored, cast, unit = (f"{name}.{part}" for part in ("stored", "cast", "unit"))
        if name in rounded:
            step = np.abs(weight).max((1, 2, 3)) / LARGEST_WEIGHT
            packed = np.round(weight / step[:, None, None, None]).astype(np.int8)
            zeros = numpy_helper.from_array(np.zeros(len(step), np.int8))
            nodes = [
                helper.make_node("Constant", [], [cast], value=zeros),
                helper.make_node("DequantizeLinear", [stored, unit, cast], [name], axis=0),
            ]
        else:
            step, packed = np.ones(1, np.float32), weight.astype(np.float16)
            if weight.size > BYTE_THRESHOLD:
                step = np.abs(weight).max((1, 2, 3), keepdims=True) / 127
                packed = np.round(weight / step).astype(np.int8)
            nodes = [
                helper.make_node("Cast", [stored], [cast], to=onnx.TensorProto.FLOAT),
                helper.make_node("Mul", [cast, unit], [name]),
            ]
        tensor.CopyFrom(numpy_helper.from_array(packed, stored))
        graph.initializer.append(numpy_helper.from_array(step, unit))
        for node in reversed(nodes):
            graph.node.insert(0, node)
