"""The learned image prior: five splitting steps, each with its own network.

`PriorTask.restore` is the differentiable twin of `deblur_cli.nonblind.learned`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from deblur_cli.learning.networks.blurs import (
    draw_kernels,
    filtered,
    frequencies,
    gradient_power,
    spoil,
    transfer,
)
from deblur_cli.learning.networks.camera import Camera, grey_where, to_encoded, to_linear
from deblur_cli.learning.networks.draws import (
    chance,
    draw_scenes,
    log_uniform,
    normal,
    offsets,
    uniform,
)
from deblur_cli.learning.networks.layers import Head, UNet, half_precision, stacked, stem
from deblur_cli.learning.networks.shots import finest_noise, frame, seen_mean, shoot
from deblur_cli.learning.networks.task import Export, TrainingTask, decibels
from deblur_cli.networks.constants import (
    CLIPPED,
    ENCODED_CURVATURE,
    LINEAR_CURVATURE,
    MEMORY_WIDTH,
    NOISE_OFFSET,
    PRIOR_STAGES,
)

GRID = 192
KERNEL_SIDE = 81
WIDTH = MEMORY_WIDTH


class PriorStage(nn.Module):
    """Blends a weakly and a strongly regularised Wiener correction, and adds the prior's own."""

    def __init__(self, depths: tuple[int, int, int]) -> None:
        super().__init__()
        self.stem = stem(13, WIDTH)
        self.conditions = nn.Conv2d(3, WIDTH, 1)
        self.unet = UNet((WIDTH, 64, 96), depths)
        self.head = Head(WIDTH, 16)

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


def _data_spectra(count: int) -> Tensor:
    """S for random data-term weights, most of them close to the intensity term alone."""
    across, down = (2 - 2 * frequencies(GRID).cos()).split(1, 1)
    derivatives = torch.cat([across, down, across**2, down**2, across * down], 1)
    share = uniform(count, 0, 0.9) * chance(count, 0.15)
    return 1 - share + share * (normal(count, 1, 5).softmax(1) * derivatives).sum(1, True)


def _start(
    observed: Tensor, clipped: Tensor, seen: Tensor, spectra: Tensor
) -> tuple[Tensor, Tensor]:
    """The engine's start, with a shorter Richardson-Lucy search for clipped highlights."""
    pedestal, rounds = 0.02, 16
    least = (clipped | (seen == 0)).float()
    most = torch.where(seen == 0, 1, 100.0)
    rough = previous = lifted = observed + pedestal
    for done in range(rounds):
        ahead = rough * (rough / previous) ** (done / (done + 1.5))
        ratio = (lifted / filtered(ahead, spectra).clamp(min=pedestal / 2)).clamp(least, most)
        previous, rough = rough, (ahead * filtered(ratio, spectra.conj())).clamp(pedestal / 4, 100)
    rough = (rough - pedestal) * (clipped.sum((1, 2, 3), True) >= 16)
    filled = observed.maximum(filtered(rough, spectra)).where(clipped, observed)
    excess = (rough - 1).relu()
    return filled, filled + excess - filtered(excess, spectra)


class PriorTask(TrainingTask):
    def __init__(self) -> None:
        super().__init__()
        self.camera = Camera()
        self.stages = nn.ModuleList(
            PriorStage((2, 1, 2) if step == PRIOR_STAGES - 1 else (1, 1, 1))
            for step in range(PRIOR_STAGES)
        )
        # For each stage's two filters: the logs of the gradient penalty and the intensity penalty.
        penalties = torch.tensor([[3.3, 2.0], [5.8, 4.5]]).repeat(PRIOR_STAGES, 1, 1)
        penalties[0, 1] = torch.tensor([3.5, 1.0])
        self.log_penalties = nn.Parameter(penalties)

    def restore(
        self, blurred: Tensor, seen: Tensor, kernels: Tensor, shot: dict[str, Tensor]
    ) -> list[Tensor]:
        """Each step's encoded picture. `shot` holds `linear`, `grey`, `noise` and `terms`."""
        size, linear = blurred.shape[-1], shot["linear"]
        spectra = transfer(kernels, size)
        power = spectra.real**2 + spectra.imag**2
        roughness = gradient_power(size)
        curvature = torch.where(linear, LINEAR_CURVATURE, ENCODED_CURVATURE)
        observed = to_linear(blurred).where(linear, blurred)
        clipped = (blurred > CLIPPED) & (seen > 0)
        filled, latent = _start(observed, clipped, seen, spectra)
        slope = curvature / (2 * ((1 + curvature).sqrt() - 1) * (1 + curvature * observed).sqrt())
        least = torch.where(clipped, 0, -torch.inf)
        memory = torch.zeros(len(blurred), WIDTH, size // 2, size // 2)
        pictures: list[Tensor] = []
        for step, penalties in zip(self.stages, self.log_penalties.exp(), strict=True):
            residual = (observed if pictures else filled) - filtered(latent, spectra)
            residual = (residual.clamp(min=least) if pictures else residual) * seen
            visible = residual * slope
            unexplained = seen_mean(visible.detach().abs(), seen) + NOISE_OFFSET / 2
            levels = torch.cat([shot["noise"], unexplained], 1)
            back = torch.fft.rfft2(residual) * spectra.conj()
            weak, strong = (
                torch.fft.irfft2(
                    back / (power + level**2 * (gradient * roughness + intensity) / shot["terms"])
                )
                for (gradient, intensity), level in zip(penalties, levels.split(1, 1), strict=True)
            )
            latent, memory = step(
                latent, weak, strong, visible, seen, levels, curvature, memory.float()
            )
            latent = grey_where(shot["grey"], latent).contiguous()
            pictures.append(to_encoded(latent).where(linear, latent))
        return pictures

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        count = self.batch
        extent = uniform(count, 9, 48).where(chance(count, 0.7), log_uniform(count, 1, 100))
        kernels = draw_kernels(extent, KERNEL_SIDE)
        shots = shoot(self.camera, draw_scenes(self.scenes, count, GRID), kernels, 0.4)
        given = spoil(kernels, log_uniform(count, 0.1, 1.1)).where(chance(count, 0.45), kernels)
        reach = (offsets(KERNEL_SIDE).abs() * (kernels > 1e-4)).amax((1, 2, 3), True)
        # Samples with no frame stand for the inside of a large picture.
        blurred, seen = frame(shots.blurred, (reach + uniform(count, 1, 8)) * chance(count, 0.45))
        noise = finest_noise(shots.blurred) * normal(count, 0.1).exp()
        terms = _data_spectra(count)
        shot = {"linear": shots.linear, "grey": shots.grey, "terms": terms}
        pictures = self.restore(blurred, seen, given, shot | {"noise": noise + NOISE_OFFSET})
        errors = []
        for picture in pictures:
            miss = picture - shots.sharp
            miss = miss.where((shots.sharp < 0.995) | (miss < 0), 0)
            # Overshoot above white is clipped on saving, so it counts for little.
            miss = miss - 0.95 * (picture - 1).clamp(min=0) * (shots.sharp < 0.995)
            errors.append(seen_mean(miss.square(), seen))
        logs = [(error + 4e-5).log().mean() for error in errors]
        return logs[-1] + 0.03 * torch.stack(logs[:-1]).sum(), {
            "input": decibels(seen_mean((blurred - shots.sharp).square(), seen)),
            "first": decibels(errors[0]),
            "last": decibels(errors[-1]),
        }

    def exports(self) -> dict[str, Export]:
        inputs = {n: torch.rand(1, 3, 32, 32) for n in ("latent", "weak", "strong", "residual")}
        inputs |= {
            "seen": torch.ones(1, 1, 32, 32),
            "levels": torch.ones(1, 2, 1, 1),
            "curvature": torch.ones(1, 1, 1, 1),
            "memory": torch.zeros(1, WIDTH, 16, 16),
        }
        return {
            f"prior{index}": Export(step, inputs, {"penalties": self.log_penalties[index]})
            for index, step in enumerate(self.stages)
        }
