"""What the trainer needs from each thing that it trains."""

from dataclasses import dataclass, field

from torch import Tensor, nn


@dataclass(frozen=True)
class Export:
    """One ONNX file: a module, example inputs by name, and learned numbers for the engine.

    `log_constants` are parameters; the file holds their exponentials, for `network_constant`.
    """

    module: nn.Module
    inputs: dict[str, Tensor]
    log_constants: dict[str, Tensor] = field(default_factory=dict)


class TrainingTask(nn.Module):
    def prepare(self, scenes: Tensor, masks: Tensor, batch: int) -> None:
        """Take the bytes of `paint_scenes`, and draw whatever is too slow to draw in each step."""
        self.scenes, self.batch = scenes, batch

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        """Draw a batch; return its loss and figures to log."""
        raise NotImplementedError

    def exports(self) -> dict[str, Export]:
        raise NotImplementedError


def decibels(squared_error: Tensor) -> Tensor:
    return -10 * (squared_error.detach() + 1e-6).log10().mean()
