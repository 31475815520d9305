"""Single blurred shots with their kernels, for the image prior and the kernel refiner."""

from dataclasses import dataclass

import torch
from torch import Tensor

from deblur_cli.learning.networks.blurs import filtered, transfer
from deblur_cli.learning.networks.camera import (
    Camera,
    brighten_highlights,
    grey_where,
    to_encoded,
    to_linear,
)
from deblur_cli.learning.networks.draws import (
    chance,
    log_uniform,
    mean,
    normal,
    offsets,
    sample,
    soften,
    uniform,
)


@dataclass(frozen=True)
class Shots:
    sharp: Tensor
    blurred: Tensor
    linear: Tensor  # whether the blur happened in linear light
    grey: Tensor


def shoot(camera: Camera, scenes: Tensor, kernels: Tensor, grey_share: float) -> Shots:
    """Blur periodic scenes, as a camera does or on the stored values, and add noise."""
    count, _, size, _ = scenes.shape
    grey, linear = chance(count, grey_share), chance(count, 0.45)
    sharp = torch.where(grey, scenes.mean(1, keepdim=True), scenes)
    # Real tone curves are only roughly sRGB.
    bend = 1 + normal(count, 0.12) * chance(count, 0.3)
    light = brighten_highlights(sharp.clamp(min=0) ** bend)
    mixed = filtered(light.where(linear, sharp), transfer(kernels, size))
    sensed = camera.expose(mixed.where(linear, to_linear(mixed)), log_uniform(count, 600, 1e5))
    sensed = sensed.clamp(min=0) ** (1 / bend).where(linear, 1)
    clean = (to_encoded(mixed).clamp(min=0) ** (1 / bend)).where(linear, mixed)
    sigma = log_uniform(count, 0.003, 0.015).where(
        chance(count, 0.6), log_uniform(count, 0.0005, 0.06)
    )
    plain = clean + sigma * torch.randn_like(clean)
    from_sensor = torch.where(linear, chance(count, 0.85), chance(count, 0.15))
    noisy = grey_where(grey, sensed.where(from_sensor, plain))
    crispness = uniform(count, 0, 0.8) * chance(count, 0.15) * from_sensor
    noisy = noisy + crispness * (noisy - soften(noisy, uniform(count, 0.7, 1.3)))
    stored = camera.store(noisy, 0.8).where(from_sensor, camera.store(noisy, 0.1))
    # The truth is what a still camera would have stored, so highlights stay white.
    still = (to_encoded(light).clamp(min=0) ** (1 / bend)).clamp(max=1)
    return Shots(still.where(linear, sharp), grey_where(grey, stored), linear, grey)


def frame(batch: Tensor, margin: Tensor) -> tuple[Tensor, Tensor]:
    """Hide `margin` pixels on each side: the batch with its border repeated, and what is seen."""
    size = batch.shape[-1]
    reach = (size - 1) / 2 - margin.round()
    seen = (offsets(size).abs().amax(1, True) <= reach).float()
    return sample(batch, offsets(size).clamp(-reach, reach), "nearest"), seen


def seen_mean(batch: Tensor, seen: Tensor) -> Tensor:
    return mean(batch * seen) / mean(seen)


def differences(batch: Tensor) -> Tensor:
    """Periodic forward differences, across and down."""
    return torch.cat([batch.roll(-1, 3) - batch, batch.roll(-1, 2) - batch], 1)
