"""The one tiler: overlapping tiles, cross-faded so that no seam shows."""

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np

from deblur_cli.core.arrays import Array, masked
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.progress import Progress, no_progress

Window = tuple[slice, slice]


def _spans(length: int, size: int, margin: int) -> list[tuple[slice, Array]]:
    """Equal spans with their margins, each with weights that sum to 1 across spans."""
    edges = np.linspace(0, length, -(-length // size) + 1).round().astype(int)
    # The outer part of a margin is context only: results there are the least reliable.
    fade = max(1, min(margin // 4, int(edges[1]) // 2))
    spans = []
    for start, stop in pairwise(edges):
        span = slice(max(0, int(start) - margin), min(length, int(stop) + margin))
        centres = np.arange(span.start, span.stop) + 0.5
        weight = np.ones(centres.size)
        if start > 0:
            weight *= np.clip((centres - start + fade) / (2 * fade), 0, 1)
        if stop < length:
            weight *= np.clip((stop + fade - centres) / (2 * fade), 0, 1)
        spans.append((span, weight.astype(np.float32)))
    return spans


def map_tiles(
    work: Callable[[Window], Array],
    shape: tuple[int, ...],
    size: int,
    margin: int,
    progress: Progress = no_progress,
    stage: str = "",
) -> Array:
    """Assemble a picture of `shape[:2]` from `work(window)`, which returns that window's pixels.

    Tiles are at most `size` pixels a side, plus `margin` (1 or more) on each inner edge.
    """
    tiles = list(product(_spans(shape[0], size, margin), _spans(shape[1], size, margin)))
    windows = [(rows, columns) for (rows, _), (columns, _) in tiles]
    whole = np.empty(0, np.float32)
    for pixels, ((rows, down), (columns, across)) in zip(
        thread_map(work, windows, progress, stage), tiles, strict=True
    ):
        if not whole.size:
            whole = np.zeros(shape[:2] + pixels.shape[2:], np.float32)
        whole[rows, columns] += masked(pixels, np.outer(down, across))
    return whole
