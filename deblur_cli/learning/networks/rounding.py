"""Eight-bit arithmetic, imitated in training. CPUs convolve bytes twice as fast as floats."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

# AVX2 adds two products in 16 bits, which larger weights would overflow. So every processor gives
# the same result.
LARGEST_WEIGHT = 63
MEASURED_BATCHES = 12


class Rounding(nn.Module):
    """To 256 levels, once `start_rounding` has set their `step`. `rectified` makes it a ReLU."""

    step: Tensor

    def __init__(self, rectified: bool = False) -> None:
        super().__init__()
        self.rectified, self.is_on, self.is_wanted = rectified, False, True
        self.register_buffer("step", torch.zeros(()))
        self._zero = torch.tensor(0 if rectified else 128, dtype=torch.int32)

    def forward(self, features: Tensor) -> Tensor:
        if self.is_on:
            return torch.fake_quantize_per_tensor_affine(features, self.step, self._zero, 0, 255)
        return features.relu() if self.rectified else features


class RoundedConv(nn.Conv2d):
    """Takes rounded features and gives such; its weights are rounded along with them."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        side: int,
        stride: int = 1,
        bias: bool = True,
        rectified: bool = False,
    ) -> None:
        super().__init__(inputs, outputs, side, stride, (side - stride) // 2, bias=bias)
        self.rounding = Rounding(rectified)

    def forward(self, features: Tensor) -> Tensor:
        weight = self.weight
        if self.rounding.is_on and not torch.onnx.is_in_onnx_export():  # saving rounds them
            unit = weight.detach().abs().amax((1, 2, 3), True) / LARGEST_WEIGHT
            weight = weight + ((weight / unit).round() * unit - weight).detach()
        return self.rounding(self._conv_forward(features, weight, self.bias))


def idle_roundings(network: nn.Module) -> list[Rounding]:
    roundings = (part for part in network.modules() if isinstance(part, Rounding))
    return [rounding for rounding in roundings if rounding.is_wanted and not rounding.is_on]


def keep_in_floats(network: nn.Module) -> None:
    for rounding in idle_roundings(network):
        rounding.is_wanted = False


@torch.no_grad()
def start_rounding(network: nn.Module, run_batch: Callable[[], object]) -> None:
    """The levels reach to halfway between the mean and the highest of the samples' peaks."""
    peaks: dict[Rounding, list[Tensor]] = {rounding: [] for rounding in idle_roundings(network)}

    def measure(rounding: Rounding, _: object, features: Tensor) -> None:
        each = features.abs().amax((1, 2, 3))
        peaks[rounding].append((each.mean() + each.max()) / 2)

    hooks = [rounding.register_forward_hook(measure) for rounding in peaks]
    for _ in range(MEASURED_BATCHES):
        run_batch()
    for hook, (rounding, seen) in zip(hooks, peaks.items(), strict=True):
        hook.remove()
        rounding.step.copy_(torch.stack(seen).mean() / (255 if rounding.rectified else 127))
        rounding.is_on = True
