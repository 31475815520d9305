"""The stamp finder's network, and its training on blurred shots with lettering laid over them."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from deblur_cli.core.arrays import Array, masked, resize, to_colour, to_grey
from deblur_cli.core.blur import kernel_at
from deblur_cli.core.grid import to_planes
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.learning.networks.layers import (
    Head,
    UNet,
    half_precision,
    local_mean,
    stacked,
    stem,
)
from deblur_cli.learning.networks.pool import Example, PooledTask
from deblur_cli.learning.networks.rounding import keep_in_floats
from deblur_cli.learning.networks.task import Export
from deblur_cli.simulate.blur import convolve
from deblur_cli.simulate.everyday import draw_blur, everyday_shot
from deblur_cli.simulate.graphics import lettering, log_uniform
from deblur_cli.simulate.processing import compressed

SIDE = 96
EXTENTS = (5.0, 70.0)
STAMPED_SHARE, STREAKED_SHARE = 0.45, 0.45
# Taking a light for a stamp leaves it smeared, and hides the best evidence of the blur.
FALSE_ALARM_COST = 3.0
# A stamp that changes the picture less than this is not seen, and does no harm.
FAINTEST = 0.03


class StampFinder(nn.Module):
    """From colour (N, 3, H, W) to the log odds, for every second pixel, of a stamp or watermark."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = stem(8, 16)
        self.unet = UNet((16, 32, 48, 64), (1, 1, 1, 1))
        self.head = Head(16, 1)
        keep_in_floats(self)  # bytes would save only a fifth of its time

    def forward(self, colour: Tensor) -> Tensor:
        fine = colour - functional.avg_pool2d(colour, 3, 1, 1, count_include_pad=False)
        size = fine.abs().amax(1, True) + 0.002
        planes = stacked(
            colour * 3 - 1.5,
            (fine * 25).tanh() * 2,
            size.log() + 4.5,
            local_mean(size, 16).log() + 4.5,
        )
        with half_precision(colour):
            output: Tensor = self.head(self.unet(self.stem(planes))).float()
        return output


class StampTask(PooledTask):
    def __init__(self) -> None:
        super().__init__()
        self.finder = StampFinder()

    def _examples(self) -> list[Example]:
        """Light streaks, print and subjects in focus are crisp too, but are no stamps."""
        rng = self.rng
        shot = everyday_shot(rng, self.sources, (SIDE,) * 2, EXTENTS, 0.06, 0.15, overlay_share=0)
        picture, opacity = shot.blurred, np.zeros((SIDE, SIDE), np.float32)
        if rng.random() < STREAKED_SHARE:
            picture = self._with_streaks(picture)
        if rng.random() < STAMPED_SHARE and shot.covariance[..., ::2].sum(axis=2).mean() > 1.5:
            opacity = self._stamp()
            colour = np.maximum(rng.random(3) ** 2, np.eye(3)[rng.integers(3)])
            colour = [colour, 1, 1, rng.random(3), 0][rng.integers(5)]
            change = masked(np.float32(colour) - picture, opacity * min(1, rng.uniform(0.25, 1.6)))
            picture = compressed(
                picture + change, int(rng.choice([0, int(rng.integers(70, 99))], p=(0.3, 0.7)))
            )
            opacity = opacity * (np.abs(change).max(axis=2) > FAINTEST)
        picture = to_colour(to_grey(picture)) if rng.random() < 0.1 else picture
        truth = resize(
            cv2.dilate(np.asarray(opacity > 0.1, "f4"), np.ones((3, 3))), (SIDE // 2,) * 2
        )
        return [(to_planes(picture).astype(np.float16), truth[None])]

    def _with_streaks(self, picture: Array) -> Array:
        """A shake writes with every lamp, and its scribbles look much like letters."""
        rng, lamps = self.rng, np.zeros_like(picture)
        kernel = kernel_at(draw_blur(rng, (1, 1), rng.uniform(8, 50), 0, 0.1)[0], np.s_[0:1, 0:1])
        power, row = log_uniform(rng, 0.3, 12) / kernel.max(), rng.uniform(0, SIDE)
        for _ in range(round(log_uniform(rng, 1, 25))):
            place = int(rng.integers(SIDE)), int(rng.normal(row, rng.choice([5, 40])))
            radius = int(rng.choice([0, 0, 1, 2, 3]))
            colour = rng.uniform(rng.random() ** 2, 1, 3) * power * log_uniform(rng, 0.2, 2)
            cv2.circle(lamps, place, radius, (colour / (1 + radius)).tolist(), -1)
        light = to_linear(picture) * log_uniform(rng, 0.05, 1) + convolve(lamps, kernel)
        picture = to_encoded(light.clip(0, 1))
        picture += rng.choice([0, rng.random()]) * (picture - cv2.GaussianBlur(picture, (0, 0), 1))
        return compressed(picture, int(rng.choice([0, int(rng.integers(75, 99))])))

    def _stamp(self) -> Array:
        rng, size = self.rng, round(log_uniform(self.rng, 11, 100))
        side = SIDE + 2 * size
        opacity = lettering(rng, (side, side), self.sources.fonts, size, int(rng.integers(1, 4)))
        opacity = cv2.dilate(opacity, np.ones((1 + int(size * rng.uniform(0, 0.08)),) * 2))
        ink = np.argwhere(opacity)
        middle = ink[rng.integers(len(ink))][::-1] if len(ink) else np.zeros(2)
        turn = cv2.getRotationMatrix2D(
            middle.tolist(), rng.uniform(-90, 90) * (rng.random() < 0.2), 1
        )
        turn[:, 2] += rng.integers(SIDE, size=2) - middle
        return cv2.warpAffine(opacity, turn, (SIDE, SIDE))

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        colour, truth = self._draw()
        output = self.finder(colour)
        found = output > 0
        figures = {"recall": (found * truth).sum() / (truth.sum() + 1)}
        figures["precision"] = (found * truth).sum() / (found.sum() + 1)
        cost = 1 + (FALSE_ALARM_COST - 1) * (truth.amax((2, 3), True) == 0)
        return functional.binary_cross_entropy_with_logits(output, truth, cost), figures

    def exports(self) -> dict[str, Export]:
        return {"stamps": Export(self.finder, {"colour": torch.rand(1, 3, 64, 64)})}
