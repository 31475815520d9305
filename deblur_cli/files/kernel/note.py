"""The note in a saved kernel, with the tone and the exact blur. See docs/files.md."""

import base64
import json
import logging
import re
import zlib
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import Blur
from deblur_cli.core.field import KernelField, Support
from deblur_cli.core.poses import PoseWeights
from deblur_cli.files.disk import FileError

log = logging.getLogger(__name__)

# Only a field needs the newest version. All else is still written as 1, which every release reads.
FIELD_VERSION = 2
NOTE = re.compile(rb"deblur-kernel (\{.*\})")
MOST_UNPACKED_BYTES = 2**29


@dataclass(frozen=True)
class SavedBlur:
    blur: Blur
    tone: Literal["auto", "linear", "encoded"] = "auto"


def _checksum(shown: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(shown, "<f4").data)


def note_for(saved: SavedBlur, shown: Array) -> str:
    """`shown` is the array that other programs see in the file."""
    note: dict[str, Any] = {"version": 1, "crc32": _checksum(shown), "tone": saved.tone}
    if isinstance(blur := saved.blur, PoseWeights):
        note["poses"], note["weights"] = _listed(blur.poses), _listed(blur.weights)
        note["shape"], note["focal_length"] = list(map(int, blur.shape)), blur.focal_length
    elif isinstance(blur, KernelField):
        note |= {"version": FIELD_VERSION, "field": _packed(blur.kernels), "shape": blur.shape}
        note |= {"spacing": blur.spacing, "corner": blur.corner}
        if support := blur.support:
            note["support"] = support._replace(plane=_packed(support.plane))._asdict()
    elif not np.array_equal(blur, shown):
        note["kernel"] = _listed(blur)
    return f"deblur-kernel {json.dumps(note, separators=(',', ':'))}"


def _listed(array: Array) -> dict[str, Any]:
    return {"dtype": array.dtype.name, "values": array.tolist()}


def _unlisted(listed: dict[str, Any]) -> Array:
    return np.array(listed["values"], listed["dtype"])


def _packed(array: Array) -> Any:
    stream = BytesIO()
    np.save(stream, array.astype("<f4"))
    return base64.b64encode(zlib.compress(stream.getvalue())).decode()


def _unpacked(packed: str, dimensions: int) -> Array:
    data = zlib.decompressobj().decompress(base64.b64decode(packed), MOST_UNPACKED_BYTES)
    array: Array = np.load(BytesIO(data), allow_pickle=False).astype(np.float32)
    if array.ndim != dimensions or not array.size or not np.isfinite(array).all():
        raise ValueError
    return array


def _blur(note: dict[str, Any], shown: Array) -> Blur:
    if "poses" in note:
        poses, weights = _unlisted(note["poses"]), _unlisted(note["weights"])
        return PoseWeights(poses, weights, tuple(note["shape"]), note["focal_length"])
    if "field" in note:
        if support := note.get("support"):
            support = Support(_unpacked(support["plane"], 2), support["step"], support["corner"])
        kernels = _unpacked(note["field"], 4)
        return KernelField(kernels, note["spacing"], tuple(note["shape"]), note["corner"], support)
    return _unlisted(note["kernel"]) if "kernel" in note else shown.astype(np.float32)


def from_note(text: bytes, shown: Array, path: Path) -> SavedBlur | None:
    """None if the file was edited, and its values can stand by themselves."""
    try:
        note = json.loads(text)
        if note["version"] > FIELD_VERSION:
            raise FileError(f"{path}: saved by a newer deblur, in kernel format {note['version']}")
        if note["crc32"] == _checksum(shown) and note["tone"] in ("auto", "linear", "encoded"):
            return SavedBlur(_blur(note, shown), note["tone"])
    except ValueError, KeyError, TypeError, EOFError, zlib.error:
        pass
    for key, name in ((b'"poses"', "camera poses"), (b'"field"', "local kernels")):
        if key in text:
            raise FileError(f"{path}: edited since it was saved, so its {name} no longer apply")
    log.warning("%s was edited since it was saved; using the values as they are now", path)
    return None
