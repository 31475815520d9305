"""The blur map's network, and its training on everyday shots."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from deblur_cli.core.arrays import Array, resize, to_grey
from deblur_cli.learning.networks.layers import (
    Head,
    UNet,
    half_precision,
    local_mean,
    stacked,
    stem,
)
from deblur_cli.learning.networks.onnx_files import SHIPPED, load_networks
from deblur_cli.learning.networks.pool import Example, PooledTask
from deblur_cli.learning.networks.rounding import keep_in_floats
from deblur_cli.learning.networks.task import Export
from deblur_cli.networks.constants import BLUR_MAP_CELL, SHARP_SPREAD
from deblur_cli.simulate.everyday import everyday_shot

SIDE = 128
OCTAVES = 3
EXTENTS = (2.0, 80.0)
# Large pictures are also mapped at reduced sizes, where noise and JPEG blocks are gone.
REDUCED_SHARE = 0.1


def _gabor_filters() -> Tensor:
    """(12, 1, 6, 6): four directions at three frequencies, of zero mean and unit norm."""
    y, x = np.indices((6, 6)) - 2.5
    filters = np.array(
        [
            np.exp(-(x * x + y * y) / (2 * width**2))
            * wave(frequency * (x * np.cos(angle) + y * np.sin(angle)))
            for angle in np.arange(4) * np.pi / 4
            for width, frequency, wave in ((1.2, 0.8, np.sin), (1.2, 1.6, np.cos), (1, 2.4, np.sin))
        ]
    )
    filters -= filters.mean((1, 2), keepdims=True)
    filters /= np.linalg.norm(filters, axis=(1, 2), keepdims=True)
    return torch.tensor(filters[:, None], dtype=torch.float32)


class BlurMapper(nn.Module):
    """From grey (N, 1, H, W) to the eight planes of `analysis.blur_map`, one value a cell."""

    def __init__(self, planes: int = 3, band_sets: int = 1, outputs: int = 8) -> None:
        super().__init__()
        self.gabor = nn.Parameter(_gabor_filters(), requires_grad=False)
        self.bands = nn.Conv2d(band_sets * 2 * OCTAVES * len(self.gabor), 64, 3, padding=1)
        self.stems = nn.Sequential(stem(planes, 16), nn.ReLU(), stem(16, 32))
        self.fine = UNet((32,), (1,))
        self.down = nn.Conv2d(32, 64, 2, 2)
        self.coarse = UNet((64, 80, 96), (1, 1, 2))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                layer.weight.data *= 2  # or the network starts out nearly linear
        self.head = Head(64, outputs)
        keep_in_floats(self)  # bytes would save only a fifth of its time

    def _log_bands(self, grey: Tensor) -> Tensor:
        """Blur shows in the ratios of band energies, which convolutions are slow to learn."""
        bands = []
        for octave in range(OCTAVES):
            small = functional.pad(functional.avg_pool2d(grey, 2**octave), (2,) * 4, "replicate")
            response = functional.conv2d(small, self.gabor, stride=2).abs()
            side = BLUR_MAP_CELL >> (octave + 1)
            bands += [functional.avg_pool2d(response, side), functional.max_pool2d(response, side)]
        logs = (torch.cat(bands, 1) + 0.002).log()
        level = logs.mean(1, True)
        return stacked(2 * (logs - level) + 0.3 * (level + 4))

    def _inputs(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        """Planes at the picture's size, and at that of the cells."""
        detail = grey - local_mean(grey, 4)
        contrast = local_mean(detail.abs(), 8) + 0.003
        planes = stacked(grey * 3 - 1.5, (detail / contrast).clamp(-8, 8), contrast.log() / 2 + 2)
        return planes, self._log_bands(grey)

    def forward(self, grey: Tensor) -> Tensor:
        planes, bands = self._inputs(grey)
        with half_precision(grey):
            features = self.down(self.fine(self.stems(planes))) + self.bands(bands)
            output: Tensor = self.head(self.coarse(features)).float()
        return output


class BlurMapTask(PooledTask):
    def __init__(self) -> None:
        super().__init__()
        self.mapper = BlurMapper()

    def _examples(self) -> list[Example]:
        """A grey shot; and for each cell the blur's xx, xy and yy, its tone and its kind."""
        scale = 2 if self.rng.random() < REDUCED_SHARE else 1
        extents = (EXTENTS[0] * scale, EXTENTS[1] * scale**0.5)
        shot = everyday_shot(self.rng, self.sources, (SIDE * scale,) * 2, extents, 0.27, 0.2)
        middle = BLUR_MAP_CELL * scale // 2
        cells = shot.covariance[middle :: 2 * middle, middle :: 2 * middle] / scale**2
        flags = np.broadcast_to([shot.tone == "linear", shot.is_motion], (*cells.shape[:2], 2))
        grey = resize(to_grey(shot.blurred), (SIDE, SIDE))
        return [(grey[None].astype(np.float16), np.dstack([cells, flags]).transpose(2, 0, 1))]

    def _mirrored(self, truth: Array) -> Array:
        return truth * np.array([1, -1, 1, 1, 1])[:, None, None]

    def _transposed(self, truth: Array) -> Array:
        return truth[[2, 1, 0, 3, 4]]

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        grey, truth = self._draw()
        xx, xy, yy, is_linear, is_motion = truth.unbind(1)
        tilt = torch.stack([(xx - yy) / 2, xy], 1)
        gap = tilt.norm(dim=1)
        long, short = (((xx + yy) / 2 + s * gap).relu().sqrt().log1p() for s in (1, -1))
        direction = tilt * ((long - short) / (gap + 1e-6))[:, None]
        is_sharp = (long < np.log1p(SHARP_SPREAD)).float()

        output = self.mapper(grey)
        error = (output[:, 0] - long).abs()
        # Absolute errors would hold the direction at zero, where half of its labels lie.
        others = (output[:, 1] - short).square() + 2 * (output[:, 2:4] - direction).square().sum(1)
        log_uncertainty = output[:, 4].clamp(-4, 1)
        # Laplace's likelihood, tempered so that hard places are not given up (Seitzer et al. 2022).
        weight = (-0.5 * log_uncertainty.detach()).exp()
        loss = weight * ((error.square() + 0.01).sqrt() + others)
        loss = loss + 0.25 * (error.detach() * (-log_uncertainty).exp() + log_uncertainty)
        sharp, linear, motion = (
            functional.binary_cross_entropy_with_logits(output[:, plane], label, reduction="none")
            for plane, label in enumerate((is_sharp, is_linear, is_motion), 5)
        )
        loss = loss + 0.6 * sharp + 0.3 * (linear + motion) * (1 - is_sharp)
        figures = {"error": error, "shape": others, "sharp": sharp, "tone": linear * (1 - is_sharp)}
        return loss.mean(), {name: figure.mean() for name, figure in figures.items()}

    def exports(self) -> dict[str, Export]:
        return {"blur_map": Export(self.mapper, {"grey": torch.rand(1, 1, 64, 64)})}


def start_as_blur_map(network: BlurMapper) -> None:
    """Give a network with more inputs the shipped map's weights, but for its last layer."""
    mapping = BlurMapTask()
    load_networks(mapping, SHIPPED)
    weights = network.state_dict()
    for name, known in mapping.mapper.state_dict().items():
        if not name.startswith("head") and known.ndim:
            weights[name] *= 0.15
            weights[name][tuple(map(slice, known.shape))] = known
