"""Simulated tiles for the learned prior, prepared by the engine's own code."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from deblur_cli.analysis.effective_noise import effective_noise
from deblur_cli.analysis.picture import Analysis
from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import kernel_at
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.grid import Grid, from_planes, to_planes
from deblur_cli.core.kernels import normalised, stacked_kernels
from deblur_cli.core.srgb import Tone
from deblur_cli.learning.networks.blurs import draw_kernels, spoil
from deblur_cli.learning.networks.camera import Camera
from deblur_cli.learning.networks.draws import chance, draw_scenes, log_uniform, normal, uniform
from deblur_cli.learning.networks.scenes import Painter
from deblur_cli.learning.networks.shots import shoot
from deblur_cli.nonblind.learned import Start
from deblur_cli.nonblind.photographic import is_white_a_ceiling
from deblur_cli.nonblind.tile import Tile
from deblur_cli.simulate.everyday import Sources, everyday_shot

GRID = 192
KERNEL_SIDE = 81
EVERYDAY_SHARE, WHITE_PAGE_SHARE = 0.25, 0.07
WRONG_KERNEL_SHARE = 0.45
# Shots with no frame stand for the inside of a large picture.
FRAMED_SHARE = 0.35
EXAMPLES_PER_BATCH = 4


class Shot(NamedTuple):
    """Stacks (C, GRID, GRID), of which `margin` pixels on each side are not seen."""

    blurred: Array
    sharp: Array
    kernel: Array
    margin: int
    tone: Tone


def engine_tile(blurred: Array, kernel: Array, margin: int, tone: Tone, terms: Terms) -> Tile:
    """A shot (C, GRID, GRID) as the engine would see it, less `margin` on each side."""
    side = GRID - 2 * margin
    grid = Grid.centred((side, side), GRID, GRID)
    pixels = np.ascontiguousarray(from_planes(grid.crop(blurred)))
    analysis, window = Analysis(pixels), np.s_[0:side, 0:side]
    noise = effective_noise(analysis, kernel) * analysis.levels.span
    on_white = is_white_a_ceiling(analysis, tone)
    tile = Tile.cut(pixels, window, kernel, terms, noise, tone, on_white=on_white, grid=grid)
    return replace(tile, white_noise=analysis.white_noise * analysis.levels.span)


def example_of(tile: Tile) -> dict[str, Array]:
    """All that `PriorTask.run_stages` needs of a tile with one kernel, as (C, H, W) each."""
    start = Start.of(tile)
    half, full = start.colours, start.brightness
    stacks = (half.light, half.clipped, start.filled, start.latent)
    colours = [np.broadcast_to(stack, (3, *half.inside.shape)) for stack in stacks]
    numbers = start.curvature, start.noise, start.excess_noise, tile.on_white, len(tile.light) == 1
    return {
        "colours": np.concatenate([*colours, half.inside[None]]),
        "brightness": np.concatenate([full.light, full.clipped, full.inside[None]]),
        "kernels": np.array([_squared(each.kernel) for each in (half, full)]),
        "numbers": np.array([*numbers, *tile.terms], np.float32)[:, None, None],
    }


def _squared(kernel: Array) -> Array:
    return np.pad(kernel, [((KERNEL_SIDE - side) // 2,) * 2 for side in kernel.shape])


class PriorExamples(IterableDataset):
    """Endless small batches of `example_of`, each with its `sharp` picture. Always on the CPU."""

    def __init__(self, sources: Sources, seed: int) -> None:
        self._sources, self._seed = sources, seed

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        if worker := get_worker_info():
            cv2.setNumThreads(0)
        rng = np.random.default_rng([self._seed, worker.id if worker else 0])
        painter = Painter.of(self._sources, rng)
        while True:
            with torch.device("cpu"):
                examples = [_example(shot) for shot in self._shots(painter)]
                batch = {n: torch.tensor(np.array([e[n] for e in examples])) for n in examples[0]}
            yield {n: b.half() if b.shape[-1] > KERNEL_SIDE else b for n, b in batch.items()}

    def _shots(self, painter: Painter) -> Iterator[Shot]:
        kind = painter.rng.random()
        if kind < EVERYDAY_SHARE:
            return islice(_everyday(painter.rng, self._sources), EXAMPLES_PER_BATCH)
        return _painted(painter, kind > 1 - WHITE_PAGE_SHARE)


def _everyday(rng: np.random.Generator, sources: Sources) -> Iterator[Shot]:
    """With lamps at night, and with what phones do to a picture."""
    while True:
        shot = everyday_shot(rng, sources, (GRID, GRID), (2.0, 56.0), 0.02, 0, overlay_share=0)
        kernel = kernel_at(shot.blur, np.s_[0:GRID, 0:GRID])
        margin = max(kernel.shape) // 2 + int(rng.integers(2, 9))
        if max(kernel.shape) <= KERNEL_SIDE:
            yield Shot(to_planes(shot.blurred), to_planes(shot.sharp), kernel, margin, shot.tone)


def _painted(painter: Painter, is_white_page: bool) -> Iterator[Shot]:
    """Of several crops of one scene."""
    rng, count = painter.rng, EXAMPLES_PER_BATCH
    extent = uniform(count, 9, 48).where(chance(count, 0.72), log_uniform(count, 1, 100))
    kernels = draw_kernels(extent, KERNEL_SIDE)
    scene = painter.white_page() if is_white_page else painter.scene()
    crops = draw_scenes(torch.tensor(scene)[None], count, GRID)
    if is_white_page:
        crops = crops / crops.amax((2, 3), True).clamp(min=0.1)
    shots = shoot(Camera(), crops, kernels, 0.4, 0.1 if is_white_page else 0.38)
    for index in range(count):
        kernel = _trimmed(kernels[index, 0].numpy())
        margin = (max(kernel.shape) // 2 + int(rng.integers(1, 9))) * (rng.random() < FRAMED_SHARE)
        blurred = shots.blurred[index, : 1 if shots.grey[index] else 3].numpy()
        tone: Tone = "linear" if shots.linear[index] else "encoded"
        yield Shot(blurred, shots.sharp[index].numpy(), kernel, margin, tone)


def _trimmed(kernel: Array) -> Array:
    return normalised(stacked_kernels([kernel * (kernel > 1e-5)])[0])


def _example(shot: Shot) -> dict[str, Array]:
    kernel = shot.kernel
    if chance(1, WRONG_KERNEL_SHARE):
        square = torch.tensor(_squared(kernel))[None, None]
        kernel = _trimmed(spoil(square, log_uniform(1, 0.1, 1.1))[0, 0].numpy())
    tile = engine_tile(shot.blurred, kernel, shot.margin, shot.tone, _random_terms())
    # The engine measures noise on the whole picture, and a tile's own differs somewhat.
    off = float(normal(1, 0.1).exp())
    tile = replace(tile, noise=tile.noise * off, white_noise=tile.white_noise * off)
    return example_of(tile) | {"sharp": shot.sharp}


def _random_terms() -> Terms:
    """Data-term weights, most often the intensity term alone."""
    share = float(uniform(1, 0, 0.9) * chance(1, 0.15))
    return (1 - share, *(share * torch.randn(5).softmax(0)).tolist())
