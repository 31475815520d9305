"""Training the learned image prior.

`PriorTask.run_stages` is the differentiable twin of `deblur_cli.nonblind.learned.run_stages`.
"""

import os
from collections.abc import Iterator
from queue import Queue
from threading import Thread

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

from deblur_cli.core.operators.uniform import MEAN_WEIGHT
from deblur_cli.learning.networks.blurs import filtered, frequencies, gradient_power, transfer
from deblur_cli.learning.networks.camera import to_encoded, to_linear
from deblur_cli.learning.networks.draws import chance
from deblur_cli.learning.networks.layers import doubled
from deblur_cli.learning.networks.pool import REUSE, DevicePool
from deblur_cli.learning.networks.prior_examples import EXAMPLES_PER_BATCH, PriorExamples
from deblur_cli.learning.networks.prior_stages import FullSizeStage, HalfSizeStage
from deblur_cli.learning.networks.shots import differences, seen_mean
from deblur_cli.learning.networks.task import Export, TrainingTask, decibels
from deblur_cli.networks.constants import HALF_SIZE_STAGES, MEMORY_WIDTH, NOISE_OFFSET, PRIOR_STAGES
from deblur_cli.simulate.everyday import Sources

# An example takes 0.7 MB.
POOL_BATCHES = 500
# Left to the training itself, when workers simulate examples for a GPU.
SPARE_CORES = 4


class DataStep:
    """The twin of `deblur_cli.nonblind.learned.DataStep`."""

    def __init__(
        self, light: Tensor, clipped: Tensor, seen: Tensor, kernels: Tensor, numbers: Tensor
    ) -> None:
        curvature, self._noise, self._excess = numbers[:, :3].split(1, 1)
        self._light, self._clipped, self._seen, size = light, clipped > 0, seen, light.shape[-1]
        lifted = (1 + curvature * light).clamp(min=0.1)
        self._slope = curvature / (2 * ((1 + curvature).sqrt() - 1)) / lifted.sqrt()
        self._spectra = transfer(kernels, size)
        self._power, self._gradient = self._spectra.abs() ** 2, gradient_power(size)
        across, down = (2 - 2 * frequencies(size).cos()).split(1, 1)
        powers = torch.cat([across**0, across, down, across**2, down**2, across * down], 1)
        self._terms = (numbers[:, -6:] * powers).sum(1, True)
        self._terms[..., 0, 0].clamp_(min=MEAN_WEIGHT)

    def __call__(self, latent: Tensor, penalties: Tensor) -> tuple[Tensor, Tensor]:
        residual = (self._light - filtered(latent, self._spectra)) * self._seen
        residual = residual.relu().where(self._clipped, residual)
        visible = residual * self._slope
        unexplained = seen_mean(visible.detach().abs(), self._seen) + NOISE_OFFSET / 2
        levels = self._noise, unexplained * self._excess
        back = torch.fft.rfft2(residual) * self._spectra.conj()
        forms = (gradient * self._gradient + intensity for gradient, intensity in penalties)
        weak, strong = (
            torch.fft.irfft2(back * (self._power + level**2 * form / self._terms).reciprocal())
            for form, level in zip(forms, levels, strict=True)
        )
        return torch.cat([latent, weak, strong, visible], 1), levels[1]


class PriorTask(TrainingTask):
    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            HalfSizeStage() if n < HALF_SIZE_STAGES else FullSizeStage(n == PRIOR_STAGES - 1)
            for n in range(PRIOR_STAGES)
        )
        # For each stage, for colours and brightness, and for the weak and the strong filter: the
        # logs of the gradient penalty and the intensity penalty.
        penalties = torch.tensor([[[1.8, 1.5], [4.6, 4.0]], [[3.0, 1.7], [5.2, 4.0]]])
        penalties = penalties.repeat(PRIOR_STAGES, 1, 1, 1)
        penalties[0, 0, 1] = torch.tensor([2.5, 1.0])
        self.log_penalties = nn.Parameter(penalties)

    def prepare(self, sources: Sources, batch: int, steps: int, seed: int) -> None:
        """A GPU would wait for examples, so workers make them and it takes what there is."""
        self.batch, self.pool = batch, DevicePool(POOL_BATCHES * batch)
        self._owed, self._made = 4.0 * batch, Queue[dict[str, Tensor]](64)
        self._examples = iter(examples := PriorExamples(sources, seed))
        if self.log_penalties.is_cuda:
            workers = max(1, (os.cpu_count() or 1) - SPARE_CORES)
            loader = DataLoader(examples, None, num_workers=workers, multiprocessing_context="fork")
            Thread(target=self._collect, args=(iter(loader),), daemon=True).start()
            self._examples = iter(self._made.get, None)

    def _collect(self, batches: Iterator[dict[str, Tensor]]) -> None:
        for batch in batches:
            self._made.put(batch)

    def renew(self) -> None:
        while self._owed > 0 or not self._made.empty():
            self.pool.add(next(self._examples))
            self._owed -= EXAMPLES_PER_BATCH
        self._owed += self.batch / REUSE

    def run_stages(self, examples: dict[str, Tensor]) -> Iterator[Tensor]:
        """Each stage's colours, for a batch of `example_of`."""
        light, clipped, filled, colours, seen = examples["colours"].split(3, 1)
        numbers, (half, full) = examples["numbers"], examples["kernels"].split(1, 1)
        curvature, noise, _, on_white, is_grey = numbers[:, :5].split(1, 1)
        first = DataStep(filled, 0 * clipped, seen, half, numbers)
        colour_step = DataStep(light, clipped, seen, half, numbers)
        mean_light, any_clipped, all_seen = examples["brightness"].split(1, 1)
        brightness_step = DataStep(mean_light, any_clipped, all_seen, full, numbers)
        flags, side = torch.cat([seen, clipped], 1), light.shape[-1] // 2
        memory, fine = torch.zeros(len(light), MEMORY_WIDTH, side, side), list[Tensor]()
        for index, stage in enumerate(self.stages):
            penalties = self.log_penalties[index].exp()
            planes, level = (colour_step if index else first)(colours, penalties[0])
            levels = [noise, level, level]
            if index == HALF_SIZE_STAGES:
                brightness = doubled(colours.mean(1, True))
            if index >= HALF_SIZE_STAGES:
                *fine, levels[2] = brightness_step(brightness, penalties[1])
            conditions = torch.cat([torch.cat(levels, 1).log(), on_white], 1)
            colours, *others = stage(planes, flags, conditions, curvature, memory, *fine)
            colours = colours.mean(1, True).where(is_grey > 0, colours).contiguous()
            if others:
                memory, brightness = others[0], others[-1]
            yield colours

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        examples = self.pool.draw(self.batch)
        for turn in (lambda batch: batch.flip(2), lambda batch: batch.flip(3), lambda b: b.mT):
            is_turned = chance(self.batch, 0.5)
            examples = {n: turn(b).where(is_turned, b).contiguous() for n, b in examples.items()}
        sharp, is_linear = examples["sharp"], examples["numbers"][:, :1] > 1
        seen, half_seen = examples["brightness"][:, 2:], examples["colours"][:, 12:]

        def stored(light: Tensor) -> Tensor:
            return to_encoded(light).where(is_linear, light)

        small = stored(functional.avg_pool2d(to_linear(sharp).where(is_linear, sharp), 2))
        *steps, last = map(stored, self.run_stages(examples))
        errors = [seen_mean(_miss(step, small).square(), half_seen) for step in steps]
        miss = _miss(last, sharp)
        error = seen_mean(miss.square(), seen)
        # Ripples and patterns on a flat ground show far more than their share of the error.
        ripples = seen_mean(differences(miss * seen).abs(), seen)
        loss = (error + 4e-5).log() + 0.2 * (ripples + 1e-3).log()
        loss = loss + 0.015 * sum((each + 4e-5).log() for each in errors)
        return loss.mean(), {"half": decibels(errors[1]), "last": decibels(error)}

    def exports(self) -> dict[str, Export]:
        half = {
            "colours": torch.rand(1, 12, 32, 32),
            "flags": torch.ones(1, 4, 32, 32),
            "conditions": torch.ones(1, 4, 1, 1),
            "curvature": torch.ones(1, 1, 1, 1),
            "memory": torch.zeros(1, MEMORY_WIDTH, 16, 16),
        }
        full = half | {"brightness": torch.rand(1, 4, 64, 64)}
        return {
            f"prior{n}": Export(
                stage, half if n < HALF_SIZE_STAGES else full, {"penalties": self.log_penalties[n]}
            )
            for n, stage in enumerate(self.stages)
        }


def _miss(picture: Tensor, sharp: Tensor) -> Tensor:
    """What overshoots white is clipped on saving, so it counts for little, or nothing on white."""
    return picture.clamp(max=1) - sharp + 0.05 * (picture - 1).relu() * (sharp < 0.995)
