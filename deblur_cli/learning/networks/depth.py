"""The network for depth of field, and its training on scenes with depth."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from deblur_cli.analysis.depth_trials import depth_planes
from deblur_cli.core.arrays import to_colour, to_grey
from deblur_cli.core.grid import to_planes
from deblur_cli.learning.networks.layers import (
    Head,
    UNet,
    doubled,
    half_precision,
    local_mean,
    stacked,
    stem,
)
from deblur_cli.learning.networks.pool import Example, PooledTask
from deblur_cli.learning.networks.rounding import keep_in_floats
from deblur_cli.learning.networks.task import Export, decibels
from deblur_cli.networks.constants import TRIAL_RADII, WIDEST_RADIUS
from deblur_cli.simulate.depth import depth_shot

SIDE, MARGIN = 96, 16
TRIALS = len(TRIAL_RADII)
GREY_SHARE = 0.08


class Refocuser(nn.Module):
    """From `depth_planes` to what the defocus took away, and log(1 + its radius)."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = stem(TRIALS + 10, 32)
        self.unet = UNet((32, 48, 64, 96), (1, 1, 1, 1))
        self.head = Head(32, 4 + TRIALS + 3)
        keep_in_floats(self)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        colour, trials, mapped = planes.split([3, TRIALS, 4], 1)
        grey = colour.mean(1, True)
        detail, tint = grey - local_mean(grey, 4), colour - grey
        contrast = local_mean(detail.abs() + trials[:, 2:3].abs(), 8) + 0.008
        features = stacked(
            colour * 3 - 1.5,
            (torch.cat([2 * detail, trials], 1) / contrast).clamp(-6, 6),
            contrast.log() + 3.5,
            mapped[:, :3],
            (mapped[:, 3:] / 4).tanh(),
            grey * grey * grey * grey * 2,  # clipped lights obey no kernel
        )
        with half_precision(planes):
            output = self.head(self.unet(self.stem(features))).float()
        own, gates = functional.pixel_shuffle(output[:, :4], 2), doubled(output[:, 4:])
        shade = own * contrast + (gates[:, :TRIALS] * trials).sum(1, True)
        # Colour follows the shade's change in proportion, and has a plain sharpening of its own.
        tinting = gates[:, -3:-2] * (tint - local_mean(tint, 4))
        tinting = tinting + gates[:, -2:-1] * shade * tint / (grey + 0.1)
        return shade + tinting, gates[:, -1:] + 1


class DepthTask(PooledTask):
    def __init__(self) -> None:
        super().__init__()
        self.refocuser = Refocuser()

    def _examples(self) -> list[Example]:
        shot = depth_shot(self.rng, self.sources, (SIDE + 2 * MARGIN,) * 2, WIDEST_RADIUS)
        blurred, lost = shot.blurred, shot.lost
        if self.rng.random() < GREY_SHARE:
            blurred, lost = to_grey(blurred), to_colour(to_grey(lost))
        stacks = depth_planes(blurred), to_planes(np.dstack([lost, np.log1p(shot.radius)]))
        planes, truth = (s[:, MARGIN:-MARGIN, MARGIN:-MARGIN].astype(np.float16) for s in stacks)
        return [(planes, truth)]

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        planes, truth = self._draw()
        change, size = self.refocuser(planes)
        before, after = (
            (miss.square().mean((1, 2, 3)) + 1e-4) for miss in (truth[:, :3], change - truth[:, :3])
        )
        size_error = (size - truth[:, 3:]).abs().mean()
        figures = {"gain": decibels(after) - decibels(before), "size": size_error}
        return after.log().mean() + 0.15 * size_error, figures

    def exports(self) -> dict[str, Export]:
        return {"depth": Export(self.refocuser, {"planes": torch.rand(1, TRIALS + 7, 32, 32)})}
