"""Random blur kernels, and the errors that estimates of them have, on batches."""

import torch
from torch import Tensor
from torch.nn import functional

from deblur_cli.learning.networks.draws import (
    chance,
    log_uniform,
    normal,
    offsets,
    sample,
    smooth_field,
    soften,
    uniform,
)


def trajectories(count: int, axes: int, steps: int) -> Tensor:
    """(N, axes, steps) paths with zero mean and a widest extent of 1: jerky, smooth or straight."""
    time = torch.linspace(0, 1, steps)
    knots = torch.linspace(-0.2, 1.2, 64)
    inertia = log_uniform(count, 0.025, 0.25)[..., 0]
    pushes = torch.exp(-0.5 * ((knots[:, None] - time) / inertia) ** 2)
    velocity = torch.randn(count, axes, 64) @ pushes
    # A hand often rests for part of the exposure, which leaves bright knots in the kernel.
    pace = torch.randn(count, 1, 64) @ pushes / pushes.square().sum(1, keepdim=True).sqrt()
    velocity = velocity * (pace * (uniform(count, 0, 1) * chance(count, 0.5))[..., 0]).exp()
    velocity = torch.where(chance(count, 0.15)[..., 0], torch.randn(count, axes, 1), velocity)
    path = velocity.cumsum(-1)
    extent = (path.amax(-1, True) - path.amin(-1, True)).amax(1, True)
    return (path - path.mean(-1, keepdim=True)) / extent


def normalised(kernels: Tensor) -> Tensor:
    return kernels / kernels.sum((2, 3), keepdim=True).clamp(min=1e-12)


def centroids(kernels: Tensor) -> Tensor:
    return (kernels * offsets(kernels.shape[-1])).sum((2, 3), keepdim=True)


def draw_kernels(extent: Tensor, size: int) -> Tensor:
    """Shake, defocus and soft-lens kernels about `extent` pixels across, on a `size` square."""
    count = len(extent)
    path = trajectories(count, 2, 384) * extent[..., 0]
    path = path * ((size / 2 - 3) / path.abs().amax((1, 2), True)).clamp(max=1)
    axis = torch.arange(size) - size // 2
    across, down = (1 - (path[..., None] - axis).abs()).clamp(min=0).unbind(1)
    shake = (down.transpose(1, 2) @ across)[:, None]
    lens = uniform(count, 0.2, 0.7).where(chance(count, 0.85), uniform(count, 0.7, 1.5))
    shake = soften(shake, lens)
    radius = (offsets(size) * (1 + normal(count, 0.05, 2))).square().sum(1, keepdim=True).sqrt()
    rim = 0.5 + extent * uniform(count, 0.1, 0.3)
    disk = (rim + 0.5 - radius).clamp(0, 1) * (1 + uniform(count, -0.4, 0.6) * (radius / rim) ** 2)
    gaussian = torch.exp(-0.5 * (radius / (0.3 + extent / 11)) ** 2)
    defocus = soften(disk, uniform(count, 0, 0.7)).where(chance(count, 0.7), gaussian)
    return normalised(shake.where(chance(count, 0.85), defocus))


def spoil(kernels: Tensor, severity: Tensor) -> Tensor:
    """Bend, thicken, thin and speckle kernels; a `severity` of 1 is a poor estimate."""
    count, _, size, _ = kernels.shape
    bend = smooth_field(count, 2, size // 7, size) * severity * uniform(count, 0, 0.9)
    wrong = sample(kernels, offsets(size) + bend, "bicubic").clamp(min=0)
    wrong = soften(wrong, severity.sqrt() * uniform(count, 0, 1))
    wrong = wrong * (smooth_field(count, 1, size // 3, size) * severity * 0.35).exp()
    halo = soften(wrong, log_uniform(count, 1, 6))
    speckle = soften(torch.randn_like(wrong), uniform(count, 0, 1)).clamp(min=0) ** 2
    wrong = normalised(wrong) + normalised(halo * speckle) * severity * uniform(count, 0, 0.25)
    faint = wrong.amax((2, 3), True) * severity.clamp(max=1) * uniform(count, 0, 0.12)
    wrong = normalised(wrong * (wrong > faint))
    return normalised(sample(wrong, offsets(size) + centroids(wrong), "bicubic").clamp(min=0))


def transfer(kernels: Tensor, size: int) -> Tensor:
    """The spectra of centred kernels on a periodic square of `size`."""
    side = kernels.shape[-1]
    padded = functional.pad(kernels, (0, size - side, 0, size - side))
    spectra: Tensor = torch.fft.rfft2(padded.roll((-(side // 2), -(side // 2)), (2, 3)))
    return spectra


def filtered(batch: Tensor, spectra: Tensor) -> Tensor:
    result: Tensor = torch.fft.irfft2(torch.fft.rfft2(batch) * spectra)
    return result


def frequencies(size: int) -> Tensor:
    """(1, 2, size, size // 2 + 1): radians per pixel, across and down."""
    grids = torch.meshgrid(torch.fft.rfftfreq(size), torch.fft.fftfreq(size), indexing="xy")
    return torch.stack(grids)[None] * (2 * torch.pi)


def gradient_power(size: int) -> Tensor:
    return (2 - 2 * frequencies(size).cos()).sum(1, keepdim=True)
