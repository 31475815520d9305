"""The crop that --preview makes, and telling one from a finished result."""

from contextlib import suppress
from pathlib import Path

from deblur_cli.analysis.crops import centred_window
from deblur_cli.core.tiling import Window
from deblur_cli.files.disk import FileError
from deblur_cli.files.photo.decode import read_header, read_pages

PREVIEW_SIDE = 1024


def preview_window(shape: tuple[int, int], x: int, y: int) -> Window:
    return centred_window(shape, PREVIEW_SIDE, (y, x))


def is_preview(output: Path, source: Path) -> bool:
    """Whether `output` has just the size of a --preview crop of `source`, and not its own."""
    with suppress(FileError):
        # The headers settle nearly every case, without decoding.
        header = read_header(output)
        if (count := header.pixel_count) <= header.pages * PREVIEW_SIDE**2 and count < read_header(
            source
        ).pixel_count:
            crop, frame = (read_pages(path)[0].pixels.shape[:2] for path in (output, source))
            return crop == tuple(min(side, PREVIEW_SIDE) for side in frame)
    return False
