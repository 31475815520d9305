"""The training loop: Muon for the inner convolutions, Adam for the rest."""

import logging
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean

import torch
from torch import nn

from deblur_cli.learning.networks.layers import UNet
from deblur_cli.learning.networks.rounding import idle_roundings, start_rounding
from deblur_cli.learning.networks.task import TrainingTask

logger = logging.getLogger(__name__)

MUON_RATE = 0.008
ADAM_RATE = 0.001
WEIGHT_DECAY = 0.05
WARM_UP_STEPS = 150
REPORT_STEPS = 50
SAVE_STEPS = 500
# A network in floats turns to bytes after this share of the training.
ROUNDING_FROM = 0.8


class Muon:
    """Momentum, orthogonalised (Jordan et al. 2024), on stacks of equally shaped filters.

    PyTorch's own takes only matrices, one at a time.
    """

    def __init__(self, filters: list[nn.Parameter]) -> None:
        self.stacks = defaultdict(list)
        for weight in filters:
            self.stacks[weight.shape].append(weight)
        self.momenta = {shape: torch.zeros(len(s), *shape) for shape, s in self.stacks.items()}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for shape, weights in self.stacks.items():
            gradient = torch.stack([weight.grad for weight in weights if weight.grad is not None])
            momentum = self.momenta[shape].lerp_(gradient, 0.05)
            update = gradient.lerp(momentum, 0.95).flatten(2)
            update = update / (update.square().sum((1, 2), True).sqrt() + 1e-12)
            for _ in range(5):
                gram = update @ update.mT
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            update = update.view_as(gradient) + WEIGHT_DECAY * torch.stack(list(weights))
            for weight, change in zip(weights, update * rate, strict=True):
                weight.sub_(change)


def train(task: TrainingTask, steps: int, peak: float, save: Callable[[], None]) -> None:
    """The learning rate rises to `peak` times the usual, then falls to zero at the last step."""
    unets = [module for module in task.modules() if isinstance(module, UNet)]
    filters = [weight for unet in unets for weight in unet.parameters() if weight.ndim == 4]
    others = [weight for weight in task.parameters() if all(weight is not f for f in filters)]
    adam, muon = torch.optim.Adam(others, betas=(0.9, 0.98)), Muon(filters)
    history: dict[str, list[float]] = defaultdict(list)
    for step in range(1, steps + 1):
        if step > ROUNDING_FROM * steps and idle_roundings(task):
            start_rounding(task, task.losses)
        task.zero_grad()
        loss, figures = task.losses()
        loss.backward()
        for weight in task.parameters():
            if weight.grad is not None:
                weight.grad.nan_to_num_(0, 0, 0)
        nn.utils.clip_grad_norm_(task.parameters(), 1.0)
        warm_up = min(1, step / min(WARM_UP_STEPS, steps / 5))
        rate = peak * warm_up * min(1, (steps + 1 - step) / (0.8 * steps))
        adam.param_groups[0]["lr"] = rate * ADAM_RATE
        adam.step()
        muon.step(rate * MUON_RATE)
        for name, figure in (figures | {"loss": loss}).items():
            history[name].append(figure.item())
        if step % REPORT_STEPS == 0 or step == steps:
            logger.info("step %d: %s", step, {n: round(fmean(v), 3) for n, v in history.items()})
            history.clear()
        if step % SAVE_STEPS == 0 or step == steps:
            save()
