"""A photograph as the kernel search sees it: grey, at any scale, cut down to its best crops."""

import math
from dataclasses import dataclass

import numpy as np

from deblur_cli.analysis.clipping import thumbnail_edges, trust_away_from
from deblur_cli.analysis.noise import coarse_noise, white_noise
from deblur_cli.analysis.picture import Analysis
from deblur_cli.core.arrays import Array, to_grey
from deblur_cli.core.pyramid import STEP, Pyramid
from deblur_cli.core.srgb import Tone, to_linear
from deblur_cli.core.tiling import Window, map_tiles

# Strong edges are scaled to this height, so that lambda means the same in every picture.
EDGE_HEIGHT = 0.2
FAINTEST_EDGE = 1e-4
KERNELS_PER_CROP = 4
CROP_SIDE = 352
MOST_COARSE_NOISE = 4
# Unless a size is given, a kernel may span this share of the picture's shorter side.
WIDEST_SHARE = 0.3


@dataclass(frozen=True)
class Crop:
    """Grey pixels, those of them that are only lower bounds, and the deviation of their noise."""

    grey: Array
    clipped: Array
    noise: float

    def trust(self, distance: float) -> Array:
        """1, fading to 0 within `distance` of clipped pixels, whose outlines look falsely sharp."""
        return trust_away_from(self.clipped, distance)


class Scene:
    """The tone says on which values the blur is taken to be linear."""

    def __init__(self, analysis: Analysis, tone: Tone, kernel_size: int | None = None) -> None:
        def light(window: Window) -> Array:
            return to_grey(to_linear(analysis.picture[window]))

        self.analysis, self.shape, self._kernel_size = analysis, analysis.green.shape, kernel_size
        self._grey, self.level_of = analysis.grey, analysis.grey.level_of
        if tone == "linear":
            self._grey = Pyramid(map_tiles(light, self.shape, 512, 1))
        edges, trust = thumbnail_edges(self._grey, analysis.clipped)
        common, rare = np.percentile(edges[trust > 0] if trust.any() else edges, (95, 99.5))
        self.is_flat = bool(rare < FAINTEST_EDGE)
        self._gain = EDGE_HEIGHT / max(float(common), float(rare) / 3, FAINTEST_EDGE)
        # In a mildly blurred picture, the halved one shows texture too.
        fine, coarse = white_noise(self._grey[0]), coarse_noise(self._grey[0], 2)
        self.noise = self._gain * max(fine, min(coarse, MOST_COARSE_NOISE * fine))

    def shape_at(self, level: int) -> tuple[int, ...]:
        return self._grey[level].shape

    def widest_kernel(self, level: int) -> int:
        shorter = min(self.shape_at(level))
        if self._kernel_size is None:
            return min(max(7, int(WIDEST_SHARE * shorter)), shorter - 1)
        return min(max(3, round(self._kernel_size / STEP**level)), shorter - 1)

    def crop(self, level: int, window: Window = np.s_[:, :]) -> Crop:
        grey, clipped = self._grey[level][window], self.analysis.clipped[level][window]
        return Crop(grey * self._gain, clipped > 64, self.noise / STEP**level)

    def crops(self, level: int, kernel_side: int, count: int) -> list[Crop]:
        """The `count` most informative crops, or the whole picture if that is about as small."""
        shape, side = self.shape_at(level), max(CROP_SIDE, KERNELS_PER_CROP * kernel_side)
        if math.prod(shape) <= 1.4 * count * side**2:
            return [self.crop(level)]
        return [self.crop(level, w) for w in self.analysis.crops.windows(shape, side, count)]
