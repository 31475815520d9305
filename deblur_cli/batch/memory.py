"""How much memory to allow for each worker."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from deblur_cli.files.disk import FileError
from deblur_cli.files.photo.decode import read_header

# The engines' budget is 3 GB for 24 MP.
BYTES_PER_WORKER = 400_000_000
BYTES_PER_PIXEL = 110
BYTES_PER_KEPT_PIXEL = 6


def worker_bytes(pictures: Iterable[Path], max_megapixels: float, shots: int = 1) -> int:
    """Enough for the largest picture, in a burst of so many `shots`.

    A file that will be refused takes no memory.
    """
    largest = 0
    for path in pictures:
        with suppress(FileError):
            if (count := read_header(path).pixel_count) <= max_megapixels * 1e6:
                largest = max(largest, count)
    return BYTES_PER_WORKER + (BYTES_PER_PIXEL + BYTES_PER_KEPT_PIXEL * max(shots - 2, 0)) * largest
