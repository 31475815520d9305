"""The blur map: for each place, how large the blur is, in which direction, and how sure that is.

A network reads the picture at three scales an octave apart, since it knows blurs up to about 40
pixels across. Each place takes the scale that suits its blur.
"""

import math
from functools import cached_property
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, resize
from deblur_cli.core.parallel import thread_map
from deblur_cli.networks.calibration import predict
from deblur_cli.networks.constants import BLUR_MAP_CELL, BLUR_MAP_STRIDE
from deblur_cli.networks.runtime import run_network

OCTAVES = 3
# At the finest scale, a larger picture is sampled by evenly spread tiles of this side.
MOST_PIXELS = 1_200_000
TILE_SIDE = 192
# A blur of this deviation is read as well at half the size.
HANDOVER_SPREAD = 5.0
# No place is trusted more than this error allows, or a few crisp edges would outvote all others.
LEAST_UNCERTAINTY = 0.12


class Places(NamedTuple):
    """Planes with a value for each place. A size is log(1 + the blur's deviation in pixels)."""

    long: Array  # the size along the blur
    short: Array  # and across it
    cos: Array  # (long - short) times the cosine of twice the direction, clockwise from level
    sin: Array
    log_uncertainty: Array  # of `long`
    sharp: Array  # this and the next two are log odds
    linear: Array  # the blur mixed linear light
    motion: Array  # rather than defocus

    @property
    def weight(self) -> Array:
        return precision(self.log_uncertainty, LEAST_UNCERTAINTY)

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.weight))

    def quantiles(self, values: Array, shares: tuple[float, ...]) -> Array:
        return np.quantile(values, shares, weights=self.weight, method="inverted_cdf")


def precision(log_uncertainty: Array, least: float) -> Array:
    """A cell's weight: the inverse variance of an error that is never under `least`."""
    weight: Array = 1 / (np.exp(2 * log_uncertainty) + least**2)
    return weight


def chance(log_odds: Array) -> Array:
    probability: Array = 0.5 + 0.5 * np.tanh(log_odds / 2)
    return probability


class BlurMap:
    """Of a grey (H, W) picture with white at 1.

    Places lie at `rows` and `columns` of it. Sizes count pixels of the picture reduced by `unit`,
    since finer pixels show the softness of every lens.
    """

    def __init__(self, grey: Array, most_pixels: int = MOST_PIXELS) -> None:
        self.unit = max(1.0, grey.size / 1e6) ** 0.25
        self._shape = grey.shape
        finest, self.rows, self.columns = self._finest(grey, most_pixels)
        self.scales = [finest]
        for octave in range(1, OCTAVES):
            grey = resize(grey, self._reduced(self.unit * 2**octave))
            self.scales.append(self._at_places(_read(grey), grey.shape))

    def _reduced(self, factor: float) -> tuple[int, ...]:
        return tuple(max(1, round(side / factor)) for side in self._shape)

    def _finest(self, grey: Array, most_pixels: int) -> tuple[Places, Array, Array]:
        shape = self._reduced(self.unit)
        coverage = (most_pixels / math.prod(shape)) ** 0.5
        spans = []
        for length, reduced in zip(self._shape, shape, strict=True):
            side = length if coverage >= 1 else min(length, round(TILE_SIDE * self.unit))
            count = 1 if coverage >= 1 else max(1, int(coverage * reduced / TILE_SIDE))
            starts = (np.arange(count) + 0.5) * (length - side) / count
            spans.append([slice(int(start), int(start) + side) for start in starts])
        size = tuple(max(1, round((axis[0].stop - axis[0].start) / self.unit)) for axis in spans)
        tiles = list(thread_map(lambda w: _read(resize(grey[w], size)), list(product(*spans))))
        across = len(spans[1])
        planes = np.block([tiles[at : at + across] for at in range(0, len(tiles), across)])
        rows, columns = (
            np.ravel([s.start + (np.arange(cells) + 0.5) * BLUR_MAP_CELL * self.unit for s in axis])
            for axis, cells in zip(spans, tiles[0].shape[1:], strict=True)
        )
        return Places(*planes), rows, columns

    def _at_places(self, planes: Array, shape: tuple[int, ...]) -> Places:
        to_cells = shape[0] / self._shape[0] / BLUR_MAP_CELL
        x, y = np.array(np.meshgrid(self.columns, self.rows), np.float32) * to_cells - 0.5
        border = cv2.BORDER_REPLICATE
        return Places(*(cv2.remap(p, x, y, cv2.INTER_LINEAR, borderMode=border) for p in planes))

    @cached_property
    def merged(self) -> Places:
        """The finest scale, handing over to the next wherever the blur is large for it."""
        merged = self.scales[0]
        for octave, places in enumerate(self.scales[1:]):
            share = chance(4 * (merged.long - math.log1p(HANDOVER_SPREAD * 2**octave)))
            coarser = np.array(_enlarged(places, 2 ** (octave + 1)))
            merged = Places(*(merged + share * (coarser - merged)))._replace(sharp=merged.sharp)
        return merged

    def on_grid(self, shape: tuple[int, ...]) -> Places:
        """`merged` at the places nearest to the cells of an even grid over the frame."""
        down, across = (
            np.abs((np.arange(count)[:, None] + 0.5) * side / count - places).argmin(axis=1)
            for count, side, places in zip(
                shape, self._shape, (self.rows, self.columns), strict=True
            )
        )
        return Places(*np.array(self.merged, np.float32)[:, down][:, :, across])

    def spread(self, share: float) -> float:
        """The deviation, in the picture's pixels, that the blur stays under in `share` of it."""
        return float(np.expm1(self.merged.quantiles(self.merged.long, (share,))[0]) * self.unit)

    @property
    def blurred_share(self) -> float:
        """Of the places that show anything, from 0 to 1."""
        return 1 - self.merged.mean(chance(self.merged.sharp))

    @cached_property
    def features(self) -> dict[str, float]:
        """Summaries of each scale, for `blurred_log_odds`."""
        found: dict[str, float] = {}
        for octave, places in enumerate(self.scales):
            surest = np.quantile(places.sharp, (0.5, 0.85, 0.95, 0.985))
            sizes = places.quantiles(places.long, (0.03, 0.2, 0.5))
            summary = {
                **{f"sharp{rank}": np.arcsinh(odds) for rank, odds in enumerate(surest)},
                **{f"size{rank}": size for rank, size in enumerate(sizes)},
                "sharp_share": places.mean(chance(places.sharp)),
                "motion": places.mean(chance(places.motion) * chance(-places.sharp)),
                "direction": math.sqrt(math.hypot(*map(places.mean, (places.cos, places.sin)))),
                "uncertainty": -np.log(places.weight.mean()),
            }
            found |= {f"{name}_at{octave}": float(value) for name, value in summary.items()}
        return found

    @cached_property
    def blurred_log_odds(self) -> float:
        """That the whole picture is blurred, with no subject in focus."""
        return predict("blurred", self.features)


def _read(grey: Array) -> Array:
    return read_cells("blur_map", grey.clip(0, 1)[None])


def read_cells(network: str, planes: Array) -> Array:
    """A network's values for each cell of a stack (C, H, W) of any size."""
    padding = [(0, 0), *((0, -side % BLUR_MAP_STRIDE) for side in planes.shape[1:])]
    rows, columns = (-(-side // BLUR_MAP_CELL) for side in planes.shape[1:])
    return run_network(network, grey=np.pad(planes, padding, "symmetric"))[0][:, :rows, :columns]


def _enlarged(places: Places, factor: int) -> Places:
    long, short = (np.log1p(factor * np.expm1(np.maximum(size, 0))) for size in places[:2])
    log_slope = np.log(factor) + np.maximum(places.long, 0) - long
    stretch = np.exp(log_slope / 2)
    return places._replace(
        long=long,
        short=short,
        cos=places.cos * stretch,
        sin=places.sin * stretch,
        log_uncertainty=places.log_uncertainty.clip(-4, 1) + log_slope,
    )
