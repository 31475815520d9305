"""The U-Net that every network is built on, from layers that ONNX Runtime fuses well."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from deblur_cli.learning.networks.rounding import RoundedConv, Rounding


def half_precision(like: Tensor) -> torch.autocast:
    """Convolutions train in bfloat16 where the hardware has it; emulating it is slow.

    Without gradients, as in export, everything stays float32.
    """
    if like.is_cuda:
        native = torch.cuda.get_device_capability()[0] >= 8
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    is_enabled = native and torch.is_grad_enabled()
    return torch.autocast(like.device.type, torch.bfloat16, is_enabled, cache_enabled=False)


def stem(inputs: int, width: int) -> nn.Conv2d:
    """Halves the resolution: full-size feature maps are too slow on a CPU."""
    return nn.Conv2d(inputs, width, 4, 2, 1)


class Head(nn.Conv2d):
    """The last layer; it starts near zero, so that training starts from the plain estimate."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__(width, outputs, 3, padding=1)
        for parameter in self.parameters():
            parameter.data *= 0.02


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = RoundedConv(width, width, 3, rectified=True)
        self.second = RoundedConv(width, width, 3, bias=False)
        self.sum = Rounding()

    def forward(self, features: Tensor) -> Tensor:
        return self.sum(features + self.second(self.first(features)))


class UNet(nn.Module):
    """Features in and out at `widths[0]`; each further width halves the resolution.

    `depths` count each level's blocks. The level `joins` has further features added to its own.
    """

    def __init__(
        self, widths: Sequence[int], depths: Sequence[int], joins: int | None = None
    ) -> None:
        super().__init__()

        def blocks(counts: Sequence[int]) -> nn.ModuleList:
            return nn.ModuleList(
                nn.Sequential(*(Block(widths[level]) for _ in range(count)))
                for level, count in enumerate(counts)
            )

        steps = list(pairwise(widths))
        self.entry = Rounding()
        self.encoders, self.decoders = blocks(depths), blocks(depths[:-1])
        self.downs = nn.ModuleList(RoundedConv(a, b, 2, 2, bias=False) for a, b in steps)
        self.ups = nn.ModuleList(RoundedConv(b, a, 1, bias=False) for a, b in steps)
        self.sums = nn.ModuleList(Rounding() for _ in steps)
        self.joins = joins
        if joins is not None:
            self.joining, self.joined = Rounding(), Rounding()

    def forward(self, features: Tensor, joining: Tensor | None = None) -> Tensor:
        features, found = self.entry(features), []
        for level, encoder in enumerate(self.encoders):
            if level:
                features = self.downs[level - 1](features)
            if level == self.joins:
                features = self.joined(features + self.joining(joining))
            found.append(features := encoder(features))
        for level, up in reversed(list(enumerate(self.ups))):
            doubled = functional.interpolate(up(found[level + 1]), scale_factor=2.0)
            if torch.onnx.is_in_onnx_export():  # changes nothing, and keeps it in bytes
                doubled = up.rounding(doubled)
            found[level] = self.decoders[level](self.sums[level](doubled + found[level]))
        return found[0]


def stacked(*planes: Tensor) -> Tensor:
    """Channels side by side, in the layout that convolves fastest."""
    return torch.cat(planes, 1).contiguous(memory_format=torch.channels_last)


def local_mean(batch: Tensor, side: int) -> Tensor:
    pooled = functional.avg_pool2d(batch, side)
    return functional.interpolate(pooled, scale_factor=float(side), mode="bilinear")


def doubled(batch: Tensor) -> Tensor:
    return functional.interpolate(batch, scale_factor=2.0, mode="bilinear")
