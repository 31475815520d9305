"""What the trainer needs from each thing that it trains."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from deblur_cli.learning.networks.scenes import paint_scenes
from deblur_cli.simulate.everyday import Sources

# 0.6 MB each.
MOST_SCENES = 3000


@dataclass(frozen=True)
class Export:
    """One ONNX file: a module, example inputs by name, and learned numbers for the engine.

    `log_constants` are parameters; the file holds their exponentials, for `network_constant`.
    """

    module: nn.Module
    inputs: dict[str, Tensor]
    log_constants: dict[str, Tensor] = field(default_factory=dict)


class TrainingTask(nn.Module):
    def prepare(self, sources: Sources, batch: int, steps: int, seed: int) -> None:
        """Paint the scenes, and draw whatever else is too slow to draw in each step."""
        bank = paint_scenes(sources, min(MOST_SCENES, steps * batch), seed)
        self.scenes, self.masks = map(torch.as_tensor, bank)
        self.batch = batch

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        """Draw a batch; return its loss and figures to log."""
        raise NotImplementedError

    def exports(self) -> dict[str, Export]:
        raise NotImplementedError


def decibels(squared_error: Tensor) -> Tensor:
    return -10 * (squared_error.detach() + 1e-6).log10().mean()
