"""The formats of photographs, by file ending. Light to import, so that options can list them."""

from dataclasses import dataclass
from pathlib import Path

from deblur_cli.errors import SettingsError


@dataclass(frozen=True)
class Format:
    """A format that can be written."""

    name: str
    suffixes: tuple[str, ...]
    max_bits: int
    max_side: int
    has_alpha: bool = True
    is_lossy: bool = True


FORMATS = {
    form.name: form
    for form in (
        Format("jpeg", (".jpg", ".jpeg", ".jpe", ".jfif"), 8, 65_500, has_alpha=False),
        Format("png", (".png",), 16, 2**31, is_lossy=False),
        Format("tiff", (".tif", ".tiff"), 64, 2**31, is_lossy=False),
        Format("webp", (".webp",), 8, 16_383),
        Format("avif", (".avif",), 16, 16_384),
        Format("heic", (".heic", ".heif", ".hif"), 16, 16_384),
    )
}
RAW_SUFFIXES = {
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos",
    ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw",
}  # fmt: skip
UNREAD_IMAGE_SUFFIXES = {".bmp", ".exr", ".fits", ".gif", ".jp2", ".jxl", ".pgm", ".ppm", ".psd"}
_BY_SUFFIX = {suffix: form for form in FORMATS.values() for suffix in form.suffixes}
PHOTO_SUFFIXES = {*_BY_SUFFIX, *RAW_SUFFIXES}


def output_format(path: Path) -> Format:
    if form := _BY_SUFFIX.get(path.suffix.lower()):
        return form
    endings = ", ".join(form.suffixes[0] for form in FORMATS.values())
    raise SettingsError(f"{path}: cannot write this format; end the name with one of {endings}")


def output_name(source: Path, format_name: str | None) -> Path:
    """The source's own name, unless the format is changed or cannot be written."""
    suffix = source.suffix.lower()
    own = _BY_SUFFIX.get(suffix)
    # HEIC is written only when asked for, since many programs cannot open it.
    if own and (format_name == own.name or (not format_name and own.name != "heic")):
        return source
    lossless = "tiff" if suffix in RAW_SUFFIXES else "png"
    return source.with_suffix(FORMATS[format_name or lossless].suffixes[0])
