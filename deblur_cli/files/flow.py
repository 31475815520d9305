"""Optical flow in Middlebury's .flo format."""

import struct
from pathlib import Path

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.files.disk import FileError, read_bytes

FLOW_SUFFIX = ".flo"
HEADER = struct.Struct("<4sii")
MARK = b"PIEH"


def encode_flow(flow: Array) -> bytes:
    return HEADER.pack(MARK, flow.shape[1], flow.shape[0]) + flow.astype("<f4").tobytes()


def read_flow(path: Path) -> Array:
    """(H, W, 2): pixels right, then down."""
    data = read_bytes(path)
    if len(data) < HEADER.size or not data.startswith(MARK):
        raise FileError(f"{path}: not a .flo flow file")
    _, width, height = HEADER.unpack_from(data)
    if min(width, height) < 1 or len(data) != HEADER.size + 8 * width * height:
        raise FileError(f"{path}: cut off or damaged; its size does not fit {width}x{height}")
    return np.frombuffer(data, "<f4", offset=HEADER.size).reshape(height, width, 2)
