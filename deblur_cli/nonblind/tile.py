"""What a final prior is given: one tile of the picture, on its working grid."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from deblur_cli.analysis.layers import Layers
from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import Blur, blur_reach, kernel_at
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.filling import filled
from deblur_cli.core.grid import Grid, to_planes
from deblur_cli.core.operators.layered import LayeredBlur
from deblur_cli.core.operators.uniform import Operator
from deblur_cli.core.operators.varying import blur_operator
from deblur_cli.core.srgb import Tone, to_linear
from deblur_cli.core.tiling import Window
from deblur_cli.networks.constants import CLIPPED
from deblur_cli.settings.nonblind import NonblindSettings

# Data that reach this far were not clipped at white.
BEYOND_WHITE = 1.2
# Cameras compress what is this bright, so beside a clipped light it is a lower bound too.
SHOULDER = 0.85
# Where more of the picture is that bright, it is the scene and not a few lights.
FEW_LIGHTS = 0.05
WIDEST_HOLE = (5, 5)
# Room, beyond the kernel's own, for opposite edges to meet without a step.
SLACK = 9
# The faint end of a subject's trail is restored in full from the inverse of this cover.
TRAIL_GAIN = 6
NO_LAYERS = Layers()
TILE_SIDE = 768
# With its margins and padding. The learned prior takes about 0.5 GB for such a tile.
LARGEST_GRID_SIDE = 1152


@dataclass(frozen=True)
class Tile:
    """Stacks (C, H, W) and planes (H, W) cover the operator's grid."""

    light: Array  # the values on which the blur acted, with white at 1
    clipped: Array  # where `light` is only a lower bound
    inside: Array  # 1 where the picture was seen, 0 on the padding and under what covers it
    operator: Operator
    blur: Blur
    window: Window  # the tile's place in the picture
    terms: Terms
    noise: float  # with JPEG and kernel error
    tone: Tone
    white_noise: float = 0.0  # the part of `noise` that reaches the finest detail
    on_white: bool = False  # white is the ground, as of a page, and nothing is brighter
    opacity: Array | None = None  # of the blurred layer, before a still one

    @classmethod
    def cut(
        cls,
        pixels: Array,
        window: Window,
        blur: Blur,
        terms: Terms,
        noise: float,
        tone: Tone,
        layers: Layers = NO_LAYERS,
        on_white: bool = False,
        grid: Grid | None = None,
    ) -> Tile:
        """From encoded `pixels`: the part `window` of the picture that `blur` describes."""
        grid = grid or _grid_for(pixels.shape, blur)
        opacity = None if layers.opacity is None else grid.extend(layers.opacity)
        seen = np.ones(pixels.shape[:2], np.float32) if layers.seen is None else layers.seen
        planes = to_planes(pixels if layers.seen is None else filled(pixels, seen))
        clipped = np.zeros((len(planes), *grid.shape), bool)
        if not on_white:
            grid.crop(clipped)[:] = _clipped(planes, tone, blur_reach(blur)) & (seen > 0)
        light = grid.pad(to_linear(planes) if tone == "linear" else planes)
        operator = _operator(blur, grid, terms, window, opacity)
        known = (light, clipped, grid.embed(seen), operator, blur, window, terms, noise, tone)
        return cls(*known, on_white=on_white, opacity=opacity)

    def part(self, window: Window, with_one_kernel: bool = False) -> Tile:
        """A smaller tile. `window` counts from the frame's corner."""

        def cut(planes: Array) -> Array:
            return self.operator.grid.crop(planes)[..., *window]

        rows, columns = (
            slice(outer.start + inner.start, outer.start + inner.stop)
            for outer, inner in zip(self.window, window, strict=True)
        )
        blur = kernel_at(self.blur, (rows, columns)) if with_one_kernel else self.blur
        grid = _grid_for(cut(self.inside).shape, blur)
        opacity = None if self.opacity is None else grid.extend(cut(self.opacity))
        return replace(
            self,
            light=grid.pad(cut(self.light)),
            clipped=grid.embed(cut(self.clipped)) > 0,
            inside=grid.embed(cut(self.inside)),
            operator=_operator(blur, grid, self.terms, (rows, columns), opacity),
            blur=blur,
            window=(rows, columns),
            opacity=opacity,
        )

    @cached_property
    def kernel(self) -> Array:
        """The one in the tile's middle."""
        return kernel_at(self.blur, self.window)

    @cached_property
    def smeared(self) -> Array:
        """(H, W): `inside`, as far as the blur reaches there."""
        if not isinstance(self.operator, LayeredBlur):
            return self.inside
        return np.asarray(self.inside * np.clip(TRAIL_GAIN * self.operator.cover - 0.05, 0, 1))


def _grid_for(shape: tuple[int, ...], blur: Blur) -> Grid:
    return Grid.around(shape, tuple(2 * reach + SLACK for reach in blur_reach(blur)))


def _operator(
    blur: Blur, grid: Grid, terms: Terms, window: Window, opacity: Array | None
) -> Operator:
    operator = blur_operator(blur, grid, terms, (window[0].start, window[1].start))
    return operator if opacity is None else LayeredBlur(operator, opacity, max(blur_reach(blur)))


def _clipped(encoded: Array, tone: Tone, reach: tuple[int, int]) -> Array:
    peak = float(encoded.max())
    ceiling = peak if peak > BEYOND_WHITE else 1.0
    clipped = encoded > CLIPPED * ceiling
    if tone == "encoded" or not clipped.any():
        return clipped
    shoulder = encoded > SHOULDER * ceiling
    lit = clipped.any(axis=0).view(np.uint8)
    if np.count_nonzero(shoulder) >= FEW_LIGHTS * shoulder.size:
        # JPEG leaves holes in a clipped area, which as exact data would grow coloured specks.
        closed = cv2.morphologyEx(lit, cv2.MORPH_CLOSE, np.ones(WIDEST_HOLE, np.uint8))
        return shoulder & (closed > 0)
    box = np.ones([2 * length + 1 for length in reach], np.uint8)
    return shoulder & (cv2.dilate(lit, box) > 0)


def tiling_for(reach: int) -> tuple[int, int]:
    """Side and margin. Tiles grow with the blur, to spend less on margins, while memory lasts."""
    margin = reach + 16
    affordable = max(LARGEST_GRID_SIDE - 2 * (margin + reach), 2 * margin)
    return min(max(TILE_SIDE, 16 * margin), affordable), margin


# Returns the sharp stack, encoded, on the tile's whole grid.
FinalPrior = Callable[[Tile, NonblindSettings], Array]
