"""The crop that --preview makes, and telling one from a finished result."""

from contextlib import suppress
from pathlib import Path

from deblur_cli.files.disk import FileError
from deblur_cli.files.photo.decode import read_header, read_photo

PREVIEW_SIDE = 1024


def preview_span(centre: int, length: int) -> slice:
    """The part of an axis that a preview around `centre` shows."""
    start = max(0, min(centre - PREVIEW_SIDE // 2, length - PREVIEW_SIDE))
    return slice(start, min(length, start + PREVIEW_SIDE))


def is_preview(output: Path, source: Path) -> bool:
    """Whether `output` has just the size of a --preview crop of `source`, and not its own."""
    with suppress(FileError):
        # The headers settle nearly every case, without decoding.
        count = read_header(output).pixel_count
        if count <= PREVIEW_SIDE**2 and count < read_header(source).pixel_count:
            crop, frame = (read_photo(path).pixels.shape[:2] for path in (output, source))
            return crop == tuple(min(side, PREVIEW_SIDE) for side in frame)
    return False
