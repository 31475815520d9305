"""The matte's network, and its training on shots with subjects and overlays."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from deblur_cli.analysis.blur_map import chance
from deblur_cli.analysis.matte import matte_planes
from deblur_cli.core.arrays import Array, resize, to_grey
from deblur_cli.core.blur import kernel_at
from deblur_cli.core.kernels import identity_kernel
from deblur_cli.learning.networks.blur_map import BlurMapper, start_as_blur_map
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
from deblur_cli.learning.networks.task import Export
from deblur_cli.learning.networks.wrong_kernels import restoration_error, wrong_kernel
from deblur_cli.simulate.everyday import Shot, everyday_shot

SIDE, MARGIN = 160, 8
EXTENTS = (4.0, 52.0)
WRONG_KERNEL_SHARE, GREY_SHARE = 0.25, 0.15
# A blur counts as there by odds of e for each such gain, in dB, that removing it brings.
GAIN_SCALE = 0.35


class Matte(BlurMapper):
    """From `matte_planes` to two log odds: that the blur is there, and that else the place lies
    in front of what has it. It starts as the blur map, with finer layers after."""

    def __init__(self) -> None:
        super().__init__(planes=10, band_sets=2)
        start_as_blur_map(self)
        self.detail = stem(10, 16)
        self.ups = nn.ModuleList([nn.Conv2d(64, 32, 1), nn.Conv2d(32, 16, 1)])
        self.decoders = nn.ModuleList(UNet((width,), (1,)) for width in (32, 16))
        self.head = Head(16, 2)
        keep_in_floats(self)

    def forward(self, grey: Tensor) -> Tensor:
        planes, bands = self._inputs(grey[:, :1])
        removed, unexplained = grey[:, 1:2], grey[:, 3:4]
        contrast = local_mean(removed.abs(), 8) + 0.004
        planes = stacked(
            planes,
            (grey[:, 1:4] / contrast).clamp(-8, 8),
            (unexplained.abs() + 0.003).log() + 4.5,
            contrast.log() / 2 + 2,
            grey[:, 4:] * 5,
        )
        bands = stacked(bands, self._log_bands(grey[:, :1] - removed) - bands)
        with half_precision(grey):
            quartered = self.fine(self.stems(planes))
            features = self.coarse(self.down(quartered) + self.bands(bands))
            skips = quartered, self.detail(planes).relu()
            for up, decoder, skip in zip(self.ups, self.decoders, skips, strict=True):
                features = decoder(doubled(up(features)) + skip)
            output: Tensor = self.head(features).float()
        return output


class MatteTask(PooledTask):
    def __init__(self) -> None:
        super().__init__()
        self.matte = Matte()

    def _examples(self) -> list[Example]:
        side = SIDE + 2 * MARGIN
        shot = everyday_shot(
            self.rng, self.sources, (side, side), EXTENTS, 0.04, 0.65, 0, 0.75, 0.6, 0.3
        )
        subject = identity_kernel() if shot.subject_blur is None else shot.subject_blur
        truths = [kernel_at(shot.blur, np.s_[0:side, 0:side]), subject, identity_kernel()]
        kernels = [k for k in truths if k.size > 1] or [wrong_kernel(self.rng, subject)]
        return [self._trial(shot, truths, kernel) for kernel in kernels]

    def _trial(self, shot: Shot, truths: list[Array], kernel: Array) -> Example:
        """`truths` are the blurs of the ground, the subject and the overlay."""
        rng = self.rng
        kernel = wrong_kernel(rng, kernel) if rng.random() < WRONG_KERNEL_SHARE else kernel
        picture = to_grey(shot.blurred) if rng.random() < GREY_SHARE else shot.blurred
        planes = matte_planes(picture, kernel)
        gains = [restoration_error(truths[2], t) - restoration_error(kernel, t) for t in truths]
        ground, subject, _ = chance(np.array(gains) / GAIN_SCALE)

        overlay = cv2.dilate(np.minimum(4 * shot.overlay, 1), np.ones((3, 3), np.uint8))
        fits = (ground + (subject - ground) * shot.outline) * (1 - overlay)
        front = np.maximum(overlay, shot.outline * (ground > subject))
        # The order of the layers shows, and matters, only where they meet.
        meeting = (1 - fits) * np.minimum(4 * cv2.blur(fits, (41, 41)), 1) * (np.ptp(fits) > 0.5)
        # A wrong answer costs little where the deconvolution changes little.
        stake = np.sqrt(cv2.blur(np.abs(planes[2]), (9, 9)) / 0.02 + 0.05).clip(0, 3)
        stake *= 1 + 4 * np.abs(fits - cv2.blur(fits, (15, 15)))
        inner = np.s_[..., MARGIN:-MARGIN, MARGIN:-MARGIN]
        truth = [
            resize(np.asarray(p, "f4")[inner], (SIDE // 2,) * 2)
            for p in (fits, front, meeting, stake)
        ]
        return planes[inner].astype(np.float16), np.array(truth, np.float16)

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        planes, truth = self._draw()
        output, (meeting, stake) = self.matte(planes), truth[:, 2:].unbind(1)
        fits, front = functional.binary_cross_entropy_with_logits(
            output, truth[:, :2], reduction="none"
        ).unbind(1)
        wrong = ((output[:, 0] > 0) != (truth[:, 0] > 0.5)) * stake
        figures = {"wrong": wrong.sum() / stake.sum()}
        figures["front"] = (front * meeting).sum() / (meeting.sum() + 1)
        return (stake * (fits + 0.7 * front * meeting)).mean(), figures

    def exports(self) -> dict[str, Export]:
        return {"matte": Export(self.matte, {"grey": torch.rand(1, 6, 64, 64)})}
