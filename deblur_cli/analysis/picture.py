"""One picture, measured once. The engines pass this down instead of measuring again."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from deblur_cli.analysis.blur_map import BlurMap
from deblur_cli.analysis.clipping import is_white_background
from deblur_cli.analysis.crops import CropPicker
from deblur_cli.analysis.levels import Levels
from deblur_cli.analysis.noise import white_noise
from deblur_cli.core.arrays import Array, to_grey
from deblur_cli.core.pyramid import Pyramid
from deblur_cli.networks.constants import CLIPPED

# The learned prior knows no stronger noise, so a noisier picture is scaled down to it.
MOST_NOISE = 0.06


class Analysis:
    """Of a float32 (H, W) or (H, W, 3) `image` of any range. `picture` is it with white at 1.

    `from_camera` says that the file bears a camera's exposure data.
    """

    def __init__(self, image: Array, from_camera: bool = False) -> None:
        self.from_camera = from_camera
        levels, noise = Levels.of(image), white_noise(image)
        self.levels = replace(levels, span=max(levels.span, noise / MOST_NOISE))
        self.picture = self.levels.normalise(image)
        self.white_noise = noise / self.levels.span
        # Green makes most of the grey: a clipped red or blue hardly shows in it.
        self.green = self.picture if image.ndim == 2 else self.picture[..., 1]
        self.grey = Pyramid(to_grey(self.picture))
        self.white = white = Pyramid((self.green > CLIPPED).view(np.uint8) * np.uint8(255))
        self.has_white_background = is_white_background(self.grey, white)
        # 255 where lights are clipped, else 0.
        self.clipped = Pyramid(0 * white[0]) if self.has_white_background else white

    @cached_property
    def crops(self) -> CropPicker:
        return CropPicker(self.grey, self.clipped)

    @cached_property
    def blur_map(self) -> BlurMap:
        return BlurMap(self.grey[0])

    @property
    def log_clipped_share(self) -> float:
        return float(np.log(self.clipped[self.grey.level_of(256)].mean() / 255 + 1e-4))

    @property
    def is_flat(self) -> bool:
        return bool(np.ptp(self.grey[self.grey.level_of(256)]) < 1e-4)

    def share_above(self, value: float) -> float:
        return float(np.mean(self.picture[::4, ::4] > value))
