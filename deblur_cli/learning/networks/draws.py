"""Random draws and small filters on batches (N, C, H, W)."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def uniform(count: int, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.rand(count, channels, 1, 1) * (high - low) + low


def log_uniform(count: int, low: float, high: float) -> Tensor:
    return uniform(count, math.log(low), math.log(high)).exp()


def normal(count: int, spread: float | Tensor, channels: int = 1) -> Tensor:
    return torch.randn(count, channels, 1, 1) * spread


def chance(count: int, probability: float) -> Tensor:
    return uniform(count, 0, 1) < probability


def mean(batch: Tensor) -> Tensor:
    """Each sample's mean."""
    return batch.mean((1, 2, 3), keepdim=True)


def smooth_field(count: int, channels: int, knots: int, size: int) -> Tensor:
    coarse = torch.randn(count, channels, knots, knots)
    return functional.interpolate(coarse, size, mode="bicubic", align_corners=True)


def offsets(size: int) -> Tensor:
    """(1, 2, size, size): each pixel's x and y from the centre."""
    axis = torch.arange(size) - (size - 1) / 2
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"))[None]


def soften(batch: Tensor, sigma: Tensor) -> Tensor:
    """A Gaussian blur of each square sample by its own `sigma`, which may be zero."""
    axis = torch.arange(batch.shape[-1])
    distances = ((axis[:, None] - axis) / sigma.clamp(min=0.05)).square()
    taps = torch.exp(-0.5 * distances.clamp(max=60)) * (distances < 60)  # denormals are slow
    taps = taps / taps.sum(-1, keepdim=True)
    return taps @ batch @ taps.transpose(-1, -2)


def sample(batch: Tensor, places: Tensor, mode: str = "bilinear") -> Tensor:
    """Read square samples at `places` (N, 2, H, W), in pixels from their centre."""
    grid = (places * (2 / batch.shape[-1])).permute(0, 2, 3, 1)
    return functional.grid_sample(batch, grid, mode, "border", align_corners=False)


def draw_scenes(scenes: Tensor, count: int, size: int) -> Tensor:
    """Random crops of the scene bank, with varied tone, colour and softness."""
    bank, side = scenes.shape[:2]
    axis = torch.arange(size)
    rows, columns = (
        torch.randint(side - size + 1, (count, 1)) + axis.where(flip, axis.flip(0))
        for flip in torch.rand(2, count, 1) < 0.5
    )
    crops = scenes[torch.randint(bank, (count, 1, 1)), rows[:, :, None], columns[:, None]]
    batch = crops.permute(0, 3, 1, 2).contiguous() / 255
    batch = torch.lerp(batch.mean(1, keepdim=True), batch, uniform(count, 0.3, 1.1))
    batch = batch.clamp(min=0) ** log_uniform(count, 0.65, 1.4)
    batch = batch * uniform(count, 0.6, 1.2) * (1 + normal(count, 0.04, 3))
    return soften(batch.clamp(0, 1), uniform(count, 0.3, 0.9) * chance(count, 0.4))
