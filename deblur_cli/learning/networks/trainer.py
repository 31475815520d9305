"""The training loop: Muon for the inner convolutions, Adam for the rest, for a given time."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from deblur_cli.learning.networks.layers import UNet
from deblur_cli.learning.networks.task import Task

logger = logging.getLogger(__name__)

MUON_RATE = 0.008
ADAM_RATE = 0.001
WEIGHT_DECAY = 0.05
WARM_UP_STEPS = 150
REPORT_SECONDS = 20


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
    def step(self, rate: Tensor) -> None:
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


def _as_cuda_graph(step: Callable[[], None]) -> Callable[[], None]:
    """The networks are so small that launching their kernels one by one would take most time."""
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay


def train(task: Task, minutes: float, peak: float, checkpoint: Path) -> None:
    """Train until `minutes` have passed, the learning rate falling from `peak` times the usual."""
    on_gpu = torch.get_default_device().type == "cuda"
    unets = [module for module in task.modules() if isinstance(module, UNet)]
    filters = [weight for unet in unets for weight in unet.parameters() if weight.ndim == 4]
    others = [weight for weight in task.parameters() if all(weight is not f for f in filters)]
    adam_rate, muon_rate = torch.zeros(()), torch.zeros(())
    adam = torch.optim.Adam(others, adam_rate, (0.9, 0.98), fused=True, capturable=on_gpu)
    muon = Muon(filters)
    averages: dict[str, Tensor] = defaultdict(lambda: torch.zeros(()))

    def step() -> None:
        task.zero_grad()
        loss, figures = task.losses()
        torch.autograd.backward(loss)
        gradients = [weight.grad for weight in task.parameters() if weight.grad is not None]
        for gradient in gradients:
            gradient.nan_to_num_(0, 0, 0)
        nn.utils.clip_grad_norm_(task.parameters(), 1.0)
        adam.step()
        muon.step(muon_rate)
        for name, figure in (figures | {"loss": loss.detach()}).items():
            averages[name].lerp_(figure.nan_to_num(), 0.01)

    run = _as_cuda_graph(step) if on_gpu else step
    start = reported = time.monotonic()
    steps, remaining = 0, 1.0
    while remaining > 0:
        rate = peak * min(1, (steps + 1) / WARM_UP_STEPS) * min(1, remaining / 0.8)
        adam_rate.fill_(rate * ADAM_RATE)
        muon_rate.fill_(rate * MUON_RATE)
        run()
        steps += 1
        if on_gpu and steps % 8 == 0:
            torch.cuda.synchronize()
        remaining = 1 - (time.monotonic() - start) / (60 * minutes)
        if time.monotonic() > reported + REPORT_SECONDS or remaining <= 0:
            reported = time.monotonic()
            logger.info("step %d: %s", steps, {n: round(v.item(), 3) for n, v in averages.items()})
            torch.save({n: w.half().cpu() for n, w in task.state_dict().items()}, checkpoint)
