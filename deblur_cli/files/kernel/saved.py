"""Kernel files: pictures, text, .npy and .mat.

A saved kernel is a plain array that any program can open. Beside it, where other programs do not
look, is a note with what `nonblind` needs for the same pixels: the tone, and the exact blur.
"""

from io import BytesIO
from pathlib import Path

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import VaryingBlur, blur_picture
from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import FileError, read_bytes, read_text
from deblur_cli.files.kernel.measured import point_spread_function
from deblur_cli.files.kernel.note import NOTE, SavedBlur, from_note, note_for
from deblur_cli.files.kernel.picture import read_kernel_picture, taps_in_picture
from deblur_cli.files.kernel.shapes import described_kernel, is_description
from deblur_cli.files.kernel.table import format_rows, parse_rows
from deblur_cli.files.photo.encode import encode_photo
from deblur_cli.files.photo.formats import FORMATS, PHOTO_SUFFIXES, output_format
from deblur_cli.files.photo.model import Metadata, Photo

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " "}
WRITABLE = (".png", *FORMATS["tiff"].suffixes, *SEPARATORS, ".npy", ".mat")
KERNEL_SUFFIXES = {*WRITABLE, *PHOTO_SUFFIXES, ".dat", ".dlm"}
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:source>{}</dc:source>'
    "</rdf:Description></rdf:RDF></x:xmpmeta>"
)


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
        metadata = Metadata(xmp=XMP.format(note_for(saved, shown)).encode())
        return encode_photo(Photo(shown, np.dtype(np.uint16), None, metadata), output_format(path))

    if isinstance(blur, VaryingBlur):
        blur = blur.local_kernel((blur.shape[1] - 1) / 2, (blur.shape[0] - 1) / 2)
    shown = blur.astype(np.float32)
    note = note_for(saved, shown)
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

    `.blur` is a float32 point spread function (h, w), or (h, w, 3) with one for each
    channel, that sums to 1 and has its origin at
    (h // 2, w // 2), or the `PoseWeights` or the `KernelField` of a saved blur that varies.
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

    if (found := NOTE.search(beside)) and (saved := from_note(found[1], shown, path)):
        return saved
    taps = taps_in_picture(photo, path) if suffix in PHOTO_SUFFIXES else shown
    return SavedBlur(point_spread_function(taps, path))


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
