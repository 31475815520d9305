"""The networks of the learned prior's stages.

Each blends a weakly and a strongly regularised Wiener correction, and adds the prior's own. They
work in units of the local contrast, so that bytes resolve a clear sky as finely as print, and a
flat place gets no pattern of the network's making.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from deblur_cli.learning.networks.layers import RoundedHead, UNet, doubled, half_precision, stacked
from deblur_cli.learning.networks.rounding import RoundedConv, Rounding
from deblur_cli.networks.constants import MEMORY_WIDTH

LEAST_CONTRAST = 0.004
BRIGHTEST = 60.0


class Shades:
    """The planes of a `DataStep` as they show, with white at 1 more than `black`.

    A square root stands in for the tone curve: it is far cheaper than a power. With `side` 2, each
    square of four pixels becomes four channels.
    """

    def __init__(self, planes: Tensor, channels: int, curvature: Tensor, side: int) -> None:
        latent, weak, strong, residual = planes.split(channels, 1)
        span = (1 + curvature).sqrt() - 1
        self._gain, self.black, self._side = curvature / span**2, 1 / span, side
        darkest, lifted = 0.1 * self.black**2, latent * self._gain + self.black**2
        self.latent = lifted.maximum(darkest).sqrt()
        weak, strong = (
            ((lifted + change * self._gain).maximum(darkest).sqrt() - self.latent).clamp(-1, 1)
            for change in (weak, strong)
        )
        shade = (self.latent - self.black).clamp(max=1.5)
        level = functional.avg_pool2d(shade, 2 * side)
        detail = shade - functional.interpolate(level, scale_factor=2.0 * side, mode="bilinear")
        self.level = doubled(level * 3 - 1.5)
        activity = detail.abs() + strong.abs() + weak.abs() / 2
        self.activity = functional.avg_pool2d(activity, 4 * side).mean(1, True)
        planes = torch.cat([detail, weak, strong, residual * 3], 1)
        self.planes = functional.pixel_unshuffle(planes, 2) if side == 2 else planes

    def corrected(self, gates: Tensor, own: Tensor | None = None) -> Tensor:
        _, weak, strong, _ = self.planes.split(self.latent.shape[1] * self._side**2, 1)
        change = gates[:, :1] * weak + (gates[:, 1:] + 1) * strong
        change = change if own is None else change + own
        change = functional.pixel_shuffle(change, 2) if self._side == 2 else change
        return (self.latent + change).maximum(0.3 * self.black)

    def light(self, shade: Tensor) -> Tensor:
        return ((shade * shade - self.black**2) / self._gain).clamp(max=BRIGHTEST)


def _of_mean_light(shades: Tensor) -> Tensor:
    red, green, blue = (shades * shades).split(1, 1)
    return ((red + green + blue) / 3).sqrt()


class Stage(nn.Module):
    """`memory` is at the resolution of the U-Net's level `joins`."""

    def __init__(self, inputs: int, width: int, unet: UNet) -> None:
        super().__init__()
        self.entry, self.stem = Rounding(), RoundedConv(inputs, width, 3)
        self.conditions = nn.Conv2d(5, MEMORY_WIDTH, 1)
        self.unet, self.head = unet, RoundedHead(width, 16)

    def _run(
        self, views: list[Shades], flags: Tensor, conditions: Tensor, curve: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The gates, the stage's own change, and the next memory."""
        activity = sum(view.activity for view in views) / len(views) + LEAST_CONTRAST
        contrast = functional.interpolate(activity, scale_factor=4.0, mode="bilinear")
        scale = 1.5 / contrast
        details = (view.planes * scale for view in views)
        planes = stacked(*details, views[0].level, contrast.log() + 3.5, flags).clamp(-8, 8)
        levels, on_white = conditions.split([3, 1], 1)
        conditions = self.conditions(torch.cat([levels + 4.6, on_white, curve.log() / 4], 1))
        with half_precision(planes):
            features = self.stem(self.entry(planes))
            joining = memory.to(features.dtype) + conditions.to(features.dtype)
            levels = self.unet.levels(features, joining)
            gates, own = self.head(levels[0]).float().split([4, 12], 1)
        return gates, own * contrast, levels[self.unet.joins or 0] * 0.5


class HalfSizeStage(Stage):
    def __init__(self) -> None:
        unet = UNet((MEMORY_WIDTH, 64, 96), (1, 1, 1), (0, 1, 1), 0, is_entry_rounded=True)
        super().__init__(56, MEMORY_WIDTH, unet)

    def forward(
        self, colours: Tensor, flags: Tensor, conditions: Tensor, curvature: Tensor, memory: Tensor
    ) -> tuple[Tensor, ...]:
        view, flags = Shades(colours, 3, curvature, 2), functional.avg_pool2d(flags, 2)
        gates, own, memory = self._run([view], flags, conditions, curvature, memory)
        return view.light(view.corrected(gates[:, :2], own)), memory


class FullSizeStage(Stage):
    """Gives the colours, the memory and the brightness; the last one gives only the picture."""

    def __init__(self, is_last: bool) -> None:
        descent = (0, 1, 1) if is_last else (0, 0, 1)
        unet = UNet((32, MEMORY_WIDTH, 64), (1, 1, 1), descent, 1, is_entry_rounded=True)
        super().__init__(36, 32, unet)
        self.is_last = is_last

    def forward(
        self,
        colours: Tensor,
        flags: Tensor,
        conditions: Tensor,
        curvature: Tensor,
        memory: Tensor,
        brightness: Tensor,
    ) -> tuple[Tensor, ...]:
        half, full = Shades(colours, 3, curvature, 1), Shades(brightness, 1, curvature, 2)
        gates, own, memory = self._run([half, full], flags, conditions, curvature, memory)
        if not self.is_last:
            colours = half.light(half.corrected(gates[:, :2], own[:, :3]))
            return colours, memory, full.light(full.corrected(gates[:, 2:], own[:, 3:7]))
        tints = half.corrected(gates[:, :2])
        # As a ratio, so that a lamp's colour does not spill on the dark around it.
        detail = full.corrected(gates[:, 2:]) / doubled(_of_mean_light(tints))
        shade = doubled(tints) * detail + functional.pixel_shuffle(own, 2)
        return (full.light(shade.maximum(0.3 * full.black)),)
