"""One picture, measured once. The engines pass this down instead of measuring again."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from deblur_cli.analysis.blur_map import BlurMap
from deblur_cli.analysis.clipping import is_white_background
from deblur_cli.analysis.crops import CropPicker
from deblur_cli.analysis.levels import Levels
from deblur_cli.analysis.noise import white_noise
from deblur_cli.core.arrays import Array, masked, resize, to_grey
from deblur_cli.core.filling import filled, grown, softened
from deblur_cli.core.pyramid import Pyramid
from deblur_cli.core.tiling import Window
from deblur_cli.networks.constants import CLIPPED

# The learned prior knows no stronger noise, so a noisier picture is scaled down to it.
MOST_NOISE = 0.06
# Detail fades over this many pixels towards a part that is left out.
FOCUS_FADE = 12.0
# Whole-picture temporaries would triple the memory.
BANDS = 16


class Analysis:
    """Of a float32 (H, W) or (H, W, 3) `image` of any range. `picture` is it with white at 1.

    `from_camera` says that the file bears a camera's exposure data.
    """

    def __init__(
        self, image: Array, from_camera: bool = False, levels: Levels | None = None
    ) -> None:
        self.from_camera = from_camera
        levels, noise = levels or Levels.of(image), white_noise(image)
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

    def part(self, window: Window) -> Analysis:
        return Analysis(np.ascontiguousarray(self.picture[window]), self.from_camera)

    def reduced(self, factor: float) -> Analysis:
        shape = tuple(max(1, round(side * factor)) for side in self.green.shape)
        return Analysis(self.levels.restore(resize(self.picture, shape)), self.from_camera)

    def focused(self, weight: Array | None) -> Analysis:
        """Of the same picture, with nothing to measure where `weight` (H, W) is 0."""
        if weight is None:
            return self
        soft = softened(filled(self.picture, weight > 0.5), FOCUS_FADE / 2)
        # Noise is measured in the quietest places, so those must keep theirs.
        rng, kept = np.random.default_rng(0), 1 - grown(1 - weight, 0, FOCUS_FADE)
        for rows, own, share in zip(
            *(np.array_split(p, BANDS) for p in (soft, self.picture, kept)), strict=True
        ):
            rows += self.white_noise * rng.standard_normal(rows.shape, np.float32)
            rows += masked(own - rows, share)
        return Analysis(soft, self.from_camera, Levels())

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
