"""Running the shipped networks on ONNX Runtime, within the thread budget."""

import json
import os
import threading
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.parallel import thread_count

# Tiles on several threads ask for a network at the same moment; one of them loads it.
_loading = threading.Lock()


def run_network(name: str, **stacks: Array) -> list[Array]:
    """Stacks (C, H, W) in and out. H and W must be multiples of the network's stride."""
    feed = {key: np.ascontiguousarray(stack, np.float32)[None] for key, stack in stacks.items()}
    return [batch[0] for batch in _session(name).run(None, feed)]


def network_constant(name: str, key: str) -> Any:
    """Numbers that were learned along with a network."""
    return json.loads(_session(name).get_modelmeta().custom_metadata_map[key])


def run_padded(name: str, stride: int, **stacks: Array) -> list[Array]:
    """As `run_network`, for stacks that share any one size."""
    height, width = next(iter(stacks.values())).shape[1:]
    padding = ((0, 0), (0, -height % stride), (0, -width % stride))
    if height % stride or width % stride:
        stacks = {key: np.pad(stack, padding, "symmetric") for key, stack in stacks.items()}
    return [stack[:, :height, :width] for stack in run_network(name, **stacks)]


def _session(name: str) -> Any:
    with _loading:
        return _load(name, thread_count())


@cache
def _load(name: str, threads: int) -> Any:
    runtime = _runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.use_env_allocators", "1")
    # Spinning would take a core from the Fourier steps between two networks.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    model = (files("deblur_cli") / "networks" / f"{name}.onnx").read_bytes()
    return runtime.InferenceSession(model, options, ["CPUExecutionProvider"])


@cache
def _runtime() -> Any:
    """Imported late, and with one memory arena for all networks rather than one each."""
    # Read as the library loads. Without it, a device identifier and events go to the user's cache.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as runtime

    runtime.disable_telemetry_events()  # Windows has a channel of its own
    memory = runtime.OrtMemoryInfo(
        "Cpu", runtime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, runtime.OrtMemType.DEFAULT
    )
    runtime.create_and_register_allocator(memory, runtime.OrtArenaCfg({}))
    return runtime
