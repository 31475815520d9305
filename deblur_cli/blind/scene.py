"""A photograph as the kernel search sees it: grey, at any scale, cut down to its best crops."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from deblur_cli.analysis.noise import estimate_noise
from deblur_cli.analysis.spectral_zeros import trust_away_from
from deblur_cli.core.arrays import Array, resize, to_grey
from deblur_cli.core.grid import gradient
from deblur_cli.core.pyramid import STEP, Pyramid
from deblur_cli.core.srgb import Tone, to_linear
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.networks.constants import CLIPPED

# Strong edges are scaled to this height, so that lambda means the same in every picture.
EDGE_HEIGHT = 0.2
FAINTEST_EDGE = 1e-4
THUMBNAIL_SIDE = 96
INTEREST_SIDE = 600
KERNELS_PER_CROP = 4
CROP_SIDE = 352
MOST_COARSE_NOISE = 4
# Clipped pixels are avoided only if this share of the edges, and of the area, lies away from them.
LEAST_TRUSTED = 0.2
PAPER_DISTANCE = 5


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
    """`picture` has white at 1. The tone says on which values the blur is taken to be linear."""

    def __init__(self, picture: Array, tone: Tone = "encoded") -> None:
        def grey(window: Window) -> Array:
            return to_grey(to_linear(picture[window]))

        plane = map_tiles(grey, picture.shape, 512, 1) if tone == "linear" else to_grey(picture)
        self.shape = plane.shape
        self._grey = Pyramid(plane)
        # Green makes most of the grey: a clipped red or blue hardly shows in it.
        clipped = (picture if picture.ndim == 2 else picture[..., 1]) > CLIPPED
        self._clipped = Pyramid(clipped.view(np.uint8) * np.uint8(255))
        edges, trust = self._thumbnail_edges()
        # White that runs between all the edges is paper, not clipped lights.
        fine = self._clipped[self.level_of(CROP_SIDE)] > 64
        self.on_paper = bool(
            np.vdot(edges, trust) <= LEAST_TRUSTED * edges.sum()
            or trust_away_from(fine, PAPER_DISTANCE).mean() < LEAST_TRUSTED
        )
        if self.on_paper:
            self._clipped = Pyramid(np.zeros(plane.shape, np.uint8))
        else:
            edges = edges[trust > 0]
        common, rare = np.percentile(edges, (95, 99.5))
        self.is_flat = bool(rare < FAINTEST_EDGE)
        self._gain = EDGE_HEIGHT / max(float(common), float(rare) / 3, FAINTEST_EDGE)
        self.noise = self._gain * _coarse_noise(plane)

    def level_of(self, side: float) -> int:
        """The level at which the picture has about the area of a square of this side."""
        return max(0, round(math.log2(self.shape[0] * self.shape[1] / side**2)))

    @property
    def clipped_share(self) -> float:
        """The share of the picture that is clipped light."""
        return float(self._clipped[self.level_of(THUMBNAIL_SIDE)].mean()) / 255

    def shape_at(self, level: int) -> tuple[int, ...]:
        return self._grey[level].shape

    def crops(self, level: int, kernel_side: int, count: int) -> list[Crop]:
        """The `count` most informative crops, or the whole picture if that is about as small."""
        plane = self._grey[level]
        side = max(CROP_SIDE, KERNELS_PER_CROP * kernel_side)
        windows = self._windows(plane.shape, side, count)
        noise = self.noise / STEP**level
        return [Crop(plane[w] * self._gain, self._clipped[level][w] > 64, noise) for w in windows]

    def _thumbnail_edges(self) -> tuple[Array, Array]:
        """Gradient lengths at a scale that no blur reaches, and the trust in each."""
        level = self.level_of(2 * THUMBNAIL_SIDE)
        scale = min(1, THUMBNAIL_SIDE / math.sqrt(self._grey[level].size))
        shape = tuple(math.ceil(side * scale) for side in self.shape_at(level))
        grey, clipped = (resize(p[level], shape) for p in (self._grey, self._clipped))
        edges = cv2.magnitude(*gradient(np.pad(grey, (0, 1), "edge")))[:-1, :-1]
        return edges, Crop(grey, clipped > 64, 0).trust(1.5)

    def _windows(self, shape: tuple[int, ...], side: int, count: int) -> list[Window]:
        if shape[0] * shape[1] <= 1.4 * count * side**2:
            return [(slice(None), slice(None))]
        interest = self._interest.copy()
        scale = np.divide(interest.shape[:2], shape)
        size = np.minimum(side, shape)
        box = np.ceil(size * scale).astype(int).clip(1, interest.shape[:2])
        windows = []
        for _ in range(count):
            sums = cv2.blur(interest, (box[1], box[0]), anchor=(0, 0))
            xx, xy, yy = cv2.split(sums[: len(sums) - box[0] + 1, : sums.shape[1] - box[1] + 1])
            # The smaller eigenvalue: a kernel is only as well known as its worst direction.
            x, y = cv2.minMaxLoc(xx + yy - cv2.magnitude(xx - yy, 2 * xy))[3]
            interest[y : y + box[0], x : x + box[1]] = 0
            top, left = np.minimum((y, x) / scale, shape - size).astype(int)
            windows.append((slice(top, top + size[0]), slice(left, left + size[1])))
        return windows

    @cached_property
    def _interest(self) -> Array:
        """The structure tensor of a small version, without the surroundings of clipped lights."""
        level = self.level_of(INTEREST_SIDE)
        small = self._grey[level]
        across, down = (cv2.Sobel(small, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
        tensor = np.dstack([across * across, across * down, down * down])
        tensor[cv2.dilate(self._clipped[level], np.ones((7, 7), np.uint8)) > 64] = 0
        return tensor


def _coarse_noise(plane: Array) -> float:
    """Noise as deconvolution meets it: cameras and JPEG remove the finest, but leave the rest."""
    fine = estimate_noise(plane)
    halved = resize(plane, tuple(max(1, side // 2) for side in plane.shape))
    # In a mildly blurred picture, the halved one shows texture too.
    return max(fine, min(2 * estimate_noise(halved), MOST_COARSE_NOISE * fine))
