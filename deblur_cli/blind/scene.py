"""A photograph as the kernel search sees it: grey, at any scale, cut down to its best crops."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deblur_cli.analysis.clipping import thumbnail_edges, trust_away_from
from deblur_cli.analysis.critic import Ratings, rate, trial_planes
from deblur_cli.analysis.noise import coarse_noise, white_noise
from deblur_cli.analysis.picture import Analysis
from deblur_cli.analysis.spectral_zeros import CLIPPED_DISTANCE
from deblur_cli.core.arrays import Array, to_grey
from deblur_cli.core.blur import Blur
from deblur_cli.core.pyramid import STEP, Pyramid
from deblur_cli.core.srgb import Tone, to_linear
from deblur_cli.core.tiling import Window, map_tiles

# Strong edges are scaled to this height, so that lambda means the same in every picture.
EDGE_HEIGHT = 0.2
FAINTEST_EDGE = 1e-4
KERNELS_PER_CROP = 4
CROP_SIDE = 352
MOST_COARSE_NOISE = 4
# Unless a size is given, a kernel may span this share of the picture's shorter side, and this
# many deviations of the blur that the map shows. Regular print would pass for a far wider one.
WIDEST_SHARE = 0.3
WIDEST_SPREADS = 12


@dataclass(frozen=True)
class Crop:
    """Grey pixels, those of them that are only lower bounds, and the deviation of their noise."""

    grey: Array
    clipped: Array
    noise: float

    def trust(self, distance: float) -> Array:
        """1, fading to 0 within `distance` of clipped pixels, whose outlines look falsely sharp."""
        return trust_away_from(self.clipped, distance)

    @cached_property
    def taper(self) -> Array:
        """Weights that fade towards the frame's edge and towards clipped pixels."""
        ramps = (0.5 - np.abs((np.arange(n) + 0.5) / n - 0.5) for n in self.grey.shape)
        rows, columns = (np.sin(np.pi / 2 * np.minimum(4 * r, 1), dtype="f4") ** 2 for r in ramps)
        weights: Array = np.outer(rows, columns) * (self.trust(CLIPPED_DISTANCE) + 1e-3)
        return weights


class Scene:
    """The tone says on which values the blur is taken to be linear."""

    def __init__(self, analysis: Analysis, tone: Tone, kernel_size: int | None = None) -> None:
        def light(window: Window) -> Array:
            return to_grey(to_linear(analysis.picture[window]))

        self.tone = tone
        self.analysis, self.shape, self._kernel_size = analysis, analysis.green.shape, kernel_size
        self._grey, self.level_of = analysis.grey, analysis.grey.level_of
        if tone == "linear":
            self._grey = Pyramid(map_tiles(light, self.shape, 512, 1))
        edges, trust = thumbnail_edges(self._grey, analysis.clipped)
        common, rare = np.percentile(edges[trust > 0] if trust.any() else edges, (95, 99.5))
        self._gain = EDGE_HEIGHT / max(float(common), float(rare) / 3, FAINTEST_EDGE)
        # In a mildly blurred picture, the halved one shows texture too.
        fine, coarse = white_noise(self._grey[0]), coarse_noise(self._grey[0], 2)
        self.noise = self._gain * max(fine, min(coarse, MOST_COARSE_NOISE * fine))

    def shape_at(self, level: int) -> tuple[int, ...]:
        return self._grey[level].shape

    def widest_kernel(self, level: int, by_map: bool = True) -> int:
        shorter = min(self.shape_at(level))
        if self._kernel_size is not None:
            return min(max(3, round(self._kernel_size / STEP**level)), shorter - 1)
        mapped = (self._mapped_side / STEP**level + 6) if by_map else np.inf
        return min(max(7, int(min(WIDEST_SHARE * shorter, mapped))), shorter - 1)

    @cached_property
    def _mapped_side(self) -> float:
        return WIDEST_SPREADS * self.analysis.blur_map.spread(0.75)

    def crop(self, level: int, window: Window = np.s_[:, :]) -> Crop:
        grey, clipped = self._grey[level][window], self.analysis.clipped[level][window]
        return Crop(grey * self._gain, clipped > 64, self.noise / STEP**level)

    def ratings(self, level: int, window: Window, blur: Blur) -> Ratings:
        """The critic's, for a `blur` in the pixels of `level`."""
        grey, white = self._grey[level][window], self.analysis.white[level][window]
        corner = (window[0].start, window[1].start)
        return rate(trial_planes(grey, white > 64, blur, self.tone, corner))

    def crops(self, level: int, kernel_side: int, count: int) -> list[Crop]:
        """The `count` most informative crops, or the whole picture if that is about as small."""
        shape, side = self.shape_at(level), max(CROP_SIDE, KERNELS_PER_CROP * kernel_side)
        if math.prod(shape) <= 1.4 * count * side**2:
            return [self.crop(level)]
        return [self.crop(level, w) for w in self.analysis.crops.windows(shape, side, count)]
