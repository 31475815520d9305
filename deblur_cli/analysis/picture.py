"""One picture, measured once. The engines pass this down instead of measuring again."""

from dataclasses import replace
from functools import cached_property

import numpy as np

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
    """Of a float32 (H, W) or (H, W, 3) `image` of any range. `picture` is it with white at 1."""

    def __init__(self, image: Array) -> None:
        levels, noise = Levels.of(image), white_noise(image)
        self.levels = replace(levels, span=max(levels.span, noise / MOST_NOISE))
        self.picture = self.levels.normalise(image)
        self.white_noise = noise / self.levels.span
        # Green makes most of the grey: a clipped red or blue hardly shows in it.
        self.green = self.picture if image.ndim == 2 else self.picture[..., 1]
        self.grey = Pyramid(to_grey(self.picture))
        white = Pyramid((self.green > CLIPPED).view(np.uint8) * np.uint8(255))
        self.has_white_background = is_white_background(self.grey, white)
        # 255 where lights are clipped, else 0.
        self.clipped = Pyramid(0 * white[0]) if self.has_white_background else white

    @cached_property
    def crops(self) -> CropPicker:
        return CropPicker(self.grey, self.clipped)
