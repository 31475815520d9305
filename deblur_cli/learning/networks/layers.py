"""The U-Net that every network is built on, from layers that ONNX Runtime fuses well."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def half_precision(like: Tensor) -> torch.autocast:
    """Convolutions train in bfloat16 where the hardware has it; emulating it is slow.

    Without gradients, as in export, everything stays float32.
    """
    if like.is_cuda:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(like.device.type, torch.bfloat16, native and torch.is_grad_enabled())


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
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features).relu())
        return features + change


class UNet(nn.Module):
    """Features in and out at `widths[0]`; each further width halves the resolution."""

    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()

        def blocks(levels: int) -> nn.ModuleList:
            return nn.ModuleList(
                nn.Sequential(*(Block(widths[level]) for _ in range(depths[level])))
                for level in range(levels)
            )

        self.encoders, self.decoders = blocks(len(widths)), blocks(len(widths) - 1)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2, bias=False) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(nn.Conv2d(b, a, 1, bias=False) for a, b in pairwise(widths))

    def forward(self, features: Tensor, second_level: Tensor | None = None) -> Tensor:
        skips = []
        for level, down in enumerate(self.downs):
            skips.append(self.encoders[level](features))
            features = down(skips[-1])
            if level == 0 and second_level is not None:
                features = features + second_level
        features = self.encoders[-1](features)
        for level in reversed(range(len(skips))):
            doubled = functional.interpolate(self.ups[level](features), scale_factor=2.0)
            features = self.decoders[level](doubled + skips[level])
        return features


def stacked(*planes: Tensor) -> Tensor:
    """Channels side by side, in the layout that convolves fastest."""
    return torch.cat(planes, 1).contiguous(memory_format=torch.channels_last)


def doubled(batch: Tensor) -> Tensor:
    return functional.interpolate(batch, scale_factor=2.0, mode="bilinear")
