"""The learned image prior: five splitting stages, each with its own network.

`PriorTask.run_stages` is the differentiable twin of `deblur_cli.nonblind.learned.run_stages`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from deblur_cli.analysis.effective_noise import effective_noise
from deblur_cli.analysis.picture import Analysis
from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.grid import Grid, from_planes
from deblur_cli.core.kernels import normalised
from deblur_cli.core.operators.uniform import MEAN_WEIGHT
from deblur_cli.core.srgb import Tone
from deblur_cli.learning.networks.blurs import (
    draw_kernels,
    filtered,
    frequencies,
    gradient_power,
    spoil,
    transfer,
)
from deblur_cli.learning.networks.camera import Camera, to_encoded
from deblur_cli.learning.networks.draws import (
    chance,
    draw_scenes,
    log_uniform,
    normal,
    offsets,
    uniform,
)
from deblur_cli.learning.networks.layers import Head, UNet, half_precision, stacked, stem
from deblur_cli.learning.networks.rounding import keep_in_floats
from deblur_cli.learning.networks.shots import seen_mean, shoot
from deblur_cli.learning.networks.task import Export, TrainingTask, decibels
from deblur_cli.networks.constants import (
    MEMORY_WIDTH,
    NOISE_OFFSET,
    PRIOR_STAGES,
    STRONG_PENALTY_FACTOR,
)
from deblur_cli.nonblind.learned import Start
from deblur_cli.nonblind.photographic import is_white_a_ceiling
from deblur_cli.nonblind.tile import Tile

GRID = 192
KERNEL_SIDE = 81


class PriorStage(nn.Module):
    """Blends a weakly and a strongly regularised Wiener correction, and adds the prior's own."""

    def __init__(self, depths: tuple[int, int, int]) -> None:
        super().__init__()
        self.stem = stem(13, MEMORY_WIDTH)
        self.conditions = nn.Conv2d(3, MEMORY_WIDTH, 1)
        self.unet = UNet((MEMORY_WIDTH, 64, 96), depths)
        self.head = Head(MEMORY_WIDTH, 16)

    def forward(
        self,
        latent: Tensor,
        weak: Tensor,
        strong: Tensor,
        residual: Tensor,
        seen: Tensor,
        levels: Tensor,
        curvature: Tensor,
        memory: Tensor,
    ) -> tuple[Tensor, Tensor]:
        # A square root stands in for the tone curve: it is far cheaper than a power.
        span = (1 + curvature).sqrt() - 1
        lifted = latent * curvature + 1
        root = lifted.clamp(min=0.1).sqrt()
        weak, strong = (
            (((lifted + change * curvature).clamp(min=0.1).sqrt() - root) / span).clamp(-1, 1)
            for change in (weak, strong)
        )
        shade = (root - (1 + span / 2)) * (2 / span)
        planes = stacked(shade, weak * 8, strong * 8, (residual * 24).clamp(-4, 4), seen)
        conditions = torch.cat([levels.log() + 4.6, curvature.log() / 4], 1)
        with half_precision(latent):
            memory = self.unet(self.stem(planes) + self.conditions(conditions) + memory)
            output = self.head(memory).float()
        gates = functional.interpolate(output[:, 12:14], scale_factor=2.0)
        change = functional.pixel_shuffle(output[:, :12] / 8, 2)
        change = change + gates[:, :1] * weak + (gates[:, 1:] + 1) * strong
        root = (root + change * span).clamp(min=0.3)
        return ((root * root - 1) / curvature).clamp(max=40), memory * 0.5


def _reach(kernels: Tensor) -> Tensor:
    return (offsets(KERNEL_SIDE).abs() * (kernels > 1e-5)).amax((1, 2, 3))


def _random_terms() -> Terms:
    """Data-term weights, most often the intensity term alone."""
    share = float(uniform(1, 0, 0.9) * chance(1, 0.15))
    return (1 - share, *(share * torch.randn(5).softmax(0)).tolist())


def engine_tile(blurred: Array, kernel: Array, margin: int, tone: Tone, terms: Terms) -> Tile:
    """A periodic shot (C, GRID, GRID) as the engine would see it, less `margin` on each side."""
    side = GRID - 2 * margin
    grid = Grid.centred((side, side), GRID, GRID)
    pixels = np.ascontiguousarray(from_planes(grid.crop(blurred)))
    analysis, window = Analysis(pixels), np.s_[0:side, 0:side]
    noise = effective_noise(analysis, kernel) * analysis.levels.span
    on_white = is_white_a_ceiling(analysis, tone)
    tile = Tile.cut(pixels, window, kernel, terms, noise, tone, on_white=on_white, grid=grid)
    return replace(tile, white_noise=analysis.white_noise * analysis.levels.span)


def _batch(values: Iterable[Array | float], shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
    return torch.tensor(np.array([np.broadcast_to(value, shape) for value in values], np.float32))


def _data_spectra(tiles: list[Tile], size: int) -> Tensor:
    """S of each tile's data terms."""
    across, down = (2 - 2 * frequencies(size).cos()).split(1, 1)
    powers = torch.cat([across**0, across, down, across**2, down**2, across * down], 1)
    spectra = (torch.tensor([tile.terms for tile in tiles])[..., None, None] * powers).sum(1, True)
    spectra[..., 0, 0].clamp_(min=MEAN_WEIGHT)
    return spectra


class PriorTask(TrainingTask):
    def __init__(self) -> None:
        super().__init__()
        self.camera = Camera()
        self.stages = nn.ModuleList(
            PriorStage((2, 1, 2) if index == PRIOR_STAGES - 1 else (1, 1, 1))
            for index in range(PRIOR_STAGES)
        )
        keep_in_floats(self)  # bytes leave a pattern on a flat ground, and errors beside lamps
        # For each stage's two filters: the logs of the gradient penalty and the intensity penalty.
        penalties = torch.tensor([[3.3, 2.0], [5.8, 4.5]]).repeat(PRIOR_STAGES, 1, 1)
        penalties[0, 1] = torch.tensor([3.5, 1.0])
        self.log_penalties = nn.Parameter(penalties)

    def run_stages(self, tiles: list[Tile]) -> Iterator[Tensor]:
        """Each stage's latent images (N, 3, H, H), for tiles with kernels, on one square grid."""
        size = tiles[0].operator.grid.shape[0]
        colour = (3, size, size)
        starts = [Start.of(tile) for tile in tiles]
        filled = _batch((start.filled for start in starts), colour)
        latent = _batch((start.latent for start in starts), colour)
        slope = _batch((start.slope for start in starts), colour)
        curvature = _batch(start.curvature for start in starts)
        noise = _batch(start.noise for start in starts)
        excess_noise = _batch(start.excess_noise for start in starts)
        light = _batch((tile.light for tile in tiles), colour)
        clipped = _batch((tile.clipped for tile in tiles), colour) > 0
        seen = _batch((tile.inside for tile in tiles), (1, size, size))
        grey = _batch(len(tile.light) == 1 for tile in tiles) > 0
        spectra = torch.cat([transfer(torch.tensor(t.kernel)[None, None], size) for t in tiles])
        power, terms = spectra.abs() ** 2, _data_spectra(tiles, size)
        factors = torch.tensor([[1], [STRONG_PENALTY_FACTOR]])
        memory = torch.zeros(len(tiles), MEMORY_WIDTH, size // 2, size // 2)
        for index, stage in enumerate(self.stages):
            residual = ((light if index else filled) - filtered(latent, spectra)) * seen
            if index:
                residual = residual.relu().where(clipped, residual)
            visible = residual * slope
            unexplained = seen_mean(visible.detach().abs(), seen) + NOISE_OFFSET / 2
            levels = noise, unexplained * excess_noise
            back = torch.fft.rfft2(residual) * spectra.conj()
            penalties = self.log_penalties[index].exp() * factors
            weak, strong = (
                torch.fft.irfft2(
                    back
                    / (power + level**2 * (gradient * gradient_power(size) + intensity) / terms)
                )
                for (gradient, intensity), level in zip(penalties, levels, strict=True)
            )
            latent, memory = stage(
                latent, weak, strong, visible, seen, torch.cat(levels, 1), curvature, memory.float()
            )
            latent = latent.mean(1, True).where(grey, latent).contiguous()
            yield latent

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        count = self.batch
        extent = uniform(count, 9, 48).where(chance(count, 0.7), log_uniform(count, 1, 100))
        kernels = draw_kernels(extent, KERNEL_SIDE)
        shots = shoot(self.camera, draw_scenes(self.scenes, count, GRID), kernels, 0.4)
        given = spoil(kernels, log_uniform(count, 0.1, 1.1)).where(chance(count, 0.45), kernels)
        # Samples with no frame stand for the inside of a large picture.
        margins = (_reach(kernels) + torch.randint(1, 9, (count,))) * chance(count, 0.45).flatten()
        tiles = []
        for index, reach in enumerate(_reach(given).int().tolist()):
            taps = slice(KERNEL_SIDE // 2 - reach, KERNEL_SIDE // 2 + reach + 1)
            kernel = normalised(given[index, 0, taps, taps].cpu().numpy())
            blurred = shots.blurred[index, : 1 if shots.grey[index] else 3].cpu().numpy()
            tone: Tone = "linear" if shots.linear[index] else "encoded"
            tile = engine_tile(blurred, kernel, int(margins[index]), tone, _random_terms())
            # The engine measures noise on the whole picture, and a tile's own differs somewhat.
            off = float(normal(1, 0.1).exp())
            tiles.append(replace(tile, noise=tile.noise * off, white_noise=tile.white_noise * off))
        seen = _batch((tile.inside for tile in tiles), (1, GRID, GRID))
        errors = []
        for latent in self.run_stages(tiles):
            picture = to_encoded(latent).where(shots.linear, latent)
            miss = picture - shots.sharp
            miss = miss.where((shots.sharp < 0.995) | (miss < 0), 0)
            # Overshoot above white is clipped on saving, so it counts for little.
            miss = miss - 0.95 * (picture - 1).clamp(min=0) * (shots.sharp < 0.995)
            errors.append(seen_mean(miss.square(), seen))
        logs = [(error + 4e-5).log().mean() for error in errors]
        return logs[-1] + 0.03 * torch.stack(logs[:-1]).sum(), {
            "input": decibels(seen_mean((shots.blurred - shots.sharp).square(), seen)),
            "first": decibels(errors[0]),
            "last": decibels(errors[-1]),
        }

    def exports(self) -> dict[str, Export]:
        inputs = {n: torch.rand(1, 3, 32, 32) for n in ("latent", "weak", "strong", "residual")}
        inputs |= {
            "seen": torch.ones(1, 1, 32, 32),
            "levels": torch.ones(1, 2, 1, 1),
            "curvature": torch.ones(1, 1, 1, 1),
            "memory": torch.zeros(1, MEMORY_WIDTH, 16, 16),
        }
        return {
            f"prior{index}": Export(stage, inputs, {"penalties": self.log_penalties[index]})
            for index, stage in enumerate(self.stages)
        }
