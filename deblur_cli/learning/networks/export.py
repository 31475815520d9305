"""Write a trained module as a compact ONNX file."""

import io
import json
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from deblur_cli.learning.networks.task import Export

# Larger filters are stored as bytes, smaller ones as half floats, which keeps all under 10 MB.
BYTE_THRESHOLD = 30_000


def write_onnx(export: Export, path: Path) -> None:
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
    _compact(model.graph)
    helper.set_model_props(model, {n: json.dumps(v.tolist()) for n, v in export.constants.items()})
    onnx.save(model, path)


def _compact(graph: onnx.GraphProto) -> None:
    """ONNX Runtime turns the stored filters back into floats once, on loading."""
    for tensor in [tensor for tensor in graph.initializer if len(tensor.dims) == 4]:
        name, weight = tensor.name, numpy_helper.to_array(tensor)
        stored, cast, unit = (f"{name}.{part}" for part in ("stored", "cast", "unit"))
        step = np.ones((1, 1, 1, 1), np.float32)
        packed = weight.astype(np.float16)
        if weight.size > BYTE_THRESHOLD:
            step = np.abs(weight).max((1, 2, 3), keepdims=True) / 127
            packed = np.round(weight / step).astype(np.int8)
        tensor.CopyFrom(numpy_helper.from_array(packed, stored))
        graph.initializer.append(numpy_helper.from_array(step, unit))
        graph.node.insert(0, helper.make_node("Mul", [cast, unit], [name]))
        graph.node.insert(0, helper.make_node("Cast", [stored], [cast], to=onnx.TensorProto.FLOAT))
