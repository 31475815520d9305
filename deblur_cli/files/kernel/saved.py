"""Kernel files: pictures, text, .npy and .mat.

A saved kernel is a plain array that any program can open. Beside it, where other programs do not
look, is a note with what `nonblind` needs for the same pixels: the tone, and the exact blur.
"""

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
from deblur_cli.core.poses import Blur, PoseWeights
from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import FileError, read_bytes, read_text
from deblur_cli.files.kernel.picture import read_kernel_picture, taps_in_picture
from deblur_cli.files.kernel.shapes import described_kernel, is_description
from deblur_cli.files.kernel.table import format_rows, parse_rows
from deblur_cli.files.photo.encode import encode_photo
from deblur_cli.files.photo.formats import FORMATS, PHOTO_SUFFIXES, output_format
from deblur_cli.files.photo.model import Metadata, Photo

log = logging.getLogger(__name__)

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " "}
WRITABLE = (".png", *FORMATS["tiff"].suffixes, *SEPARATORS, ".npy", ".mat")
KERNEL_SUFFIXES = {*WRITABLE, *PHOTO_SUFFIXES, ".dat", ".dlm"}
NOTE_VERSION = 1
NOTE = re.compile(rb"deblur-kernel (\{.*\})")
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:source>{}</dc:source>'
    "</rdf:Description></rdf:RDF></x:xmpmeta>"
)


@dataclass(frozen=True)
class SavedBlur:
    blur: Blur
    tone: Literal["auto", "linear", "encoded"] = "auto"


def blur_picture(blur: Blur) -> Array:
    """The kernel, or the grid of local kernels, from 0 to 1."""
    return blur.kernel_grid() if isinstance(blur, PoseWeights) else blur / blur.max()


def check_kernel_output(path: Path) -> None:
    if path.suffix.lower() not in WRITABLE:
        raise SettingsError(f"{path}: a kernel's name must end with one of {', '.join(WRITABLE)}")


def encode_kernel(saved: SavedBlur, path: Path) -> bytes:
    """The file's content, in the form that `path` ends with."""
    check_kernel_output(path)
    suffix, blur = path.suffix.lower(), saved.blur
    if suffix in PHOTO_SUFFIXES:
        # Through integers, as in the file: a negative zero would change the checksum.
        counts = np.rint(blur_picture(blur).clip(0, 1) * 65535).astype(np.uint16)
        shown = counts.astype(np.float32) / 65535
        metadata = Metadata(xmp=XMP.format(_note(saved, shown)).encode())
        return encode_photo(Photo(shown, np.dtype(np.uint16), None, metadata), output_format(path))

    if isinstance(blur, PoseWeights):
        blur = blur.local_kernel((blur.shape[1] - 1) / 2, (blur.shape[0] - 1) / 2)
    shown = blur.astype(np.float32)
    note = _note(saved, shown)
    stream = BytesIO()
    if suffix == ".mat":
        from scipy.io import savemat

        savemat(stream, {"kernel": shown, "deblur": note})
        return stream.getvalue()
    if suffix == ".npy":
        np.save(stream, shown)
    else:
        stream.write(format_rows(shown, SEPARATORS[suffix]).encode())
    return stream.getvalue() + f"# {note}\n".encode()


def read_kernel(path: Path | str) -> SavedBlur:
    """Read a kernel file or a description such as disk:4.

    `.blur` is a float32 point spread function (h, w) that sums to 1 and has its origin at
    (h // 2, w // 2), or the `PoseWeights` of a saved non-uniform blur.
    """
    path = Path(path)
    if is_description(str(path)) and not path.exists():
        return SavedBlur(described_kernel(str(path)))
    suffix = path.suffix.lower()
    if suffix in PHOTO_SUFFIXES:
        photo = read_kernel_picture(path)
        shown, beside = photo.pixels, photo.metadata.xmp
    elif suffix in (".npy", ".mat"):
        beside = read_bytes(path)
        shown = _load_array(path, beside)
    else:
        text = read_text(path)
        shown, beside = parse_rows(text, path), text.encode()

    if (found := NOTE.search(beside)) and (saved := _from_note(found[1], shown, path)):
        return saved
    taps = taps_in_picture(photo, path) if suffix in PHOTO_SUFFIXES else shown
    return SavedBlur(_checked(taps, path))


def _checksum(shown: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(shown, "<f4").data)


def _note(saved: SavedBlur, shown: Array) -> str:
    note: dict[str, Any] = {"version": NOTE_VERSION, "crc32": _checksum(shown), "tone": saved.tone}
    if isinstance(blur := saved.blur, PoseWeights):
        note["poses"], note["weights"] = _packed(blur.poses), _packed(blur.weights)
        note["shape"], note["focal_length"] = list(map(int, blur.shape)), blur.focal_length
    elif not np.array_equal(blur, shown):
        note["kernel"] = _packed(blur)
    return f"deblur-kernel {json.dumps(note, separators=(',', ':'))}"


def _packed(array: Array) -> dict[str, Any]:
    return {"dtype": array.dtype.name, "values": array.tolist()}


def _unpacked(packed: dict[str, Any]) -> Array:
    return np.array(packed["values"], packed["dtype"])


def _from_note(text: bytes, shown: Array, path: Path) -> SavedBlur | None:
    try:
        note = json.loads(text)
        if note["version"] > NOTE_VERSION:
            raise FileError(f"{path}: saved by a newer deblur, in kernel format {note['version']}")
        if note["crc32"] == _checksum(shown) and note["tone"] in ("auto", "linear", "encoded"):
            if "poses" not in note:
                kernel = _unpacked(note["kernel"]) if "kernel" in note else shown.astype(np.float32)
                return SavedBlur(kernel, note["tone"])
            poses, weights = _unpacked(note["poses"]), _unpacked(note["weights"])
            blur = PoseWeights(poses, weights, tuple(note["shape"]), note["focal_length"])
            return SavedBlur(blur, note["tone"])
    except (ValueError, KeyError, TypeError):
        pass
    if b'"poses"' in text:
        raise FileError(f"{path}: edited since it was saved, so its camera poses no longer apply")
    log.warning("%s was edited since it was saved; using the values as they are now", path)
    return None


def _load_array(path: Path, data: bytes) -> Array:
    try:
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(BytesIO(data), allow_pickle=False))
        from scipy.io import loadmat

        variables = loadmat(BytesIO(data))
    except NotImplementedError as error:
        raise FileError(f"{path}: MATLAB's -v7.3 format is not read; save with -v7") from error
    except Exception as error:  # both libraries raise many kinds on damaged files
        raise FileError(f"{path}: empty, cut off or not a {path.suffix} file of numbers") from error
    arrays = {
        name: value
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "buif" and value.size > 1
    }
    named = [name for name in arrays if name.lower() in ("kernel", "psf", "k", "f", "h")]
    if len(candidates := named or list(arrays)) != 1:
        found = ", ".join(arrays) or "none"
        raise FileError(f"{path}: needs one matrix, or one named 'kernel'; it has {found}")
    return arrays[candidates[0]]


def _checked(values: Array, path: Path) -> Array:
    if not values.size:
        raise FileError(f"{path}: the kernel is empty")
    kernel = np.atleast_2d(values.squeeze() if values.ndim > 2 else values)
    if kernel.ndim != 2 or kernel.dtype.kind not in "buif":
        raise FileError(f"{path}: a kernel is a 2-D array of real numbers, not {values.shape}")
    kernel = kernel.astype(np.float64)
    if not np.isfinite(kernel).all():
        raise FileError(f"{path}: the kernel has non-finite values (NaN or infinity)")
    if not kernel.any():
        raise FileError(f"{path}: the kernel is all zero")
    if kernel.sum() <= np.abs(kernel).sum() / 2:
        raise FileError(f"{path}: the kernel is largely negative, so it is not a blur")
    normalised: Array = (kernel / kernel.sum()).astype(np.float32)
    return normalised
