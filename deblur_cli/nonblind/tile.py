"""What a final prior is given: one tile of the picture, on its working grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from deblur_cli.analysis.layers import Layers
from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import Blur, blur_reach, kernel_at
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.filling import filled
from deblur_cli.core.grid import Grid, from_planes, to_planes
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
# Room, beyond the kernel's own, for opposite edges to meet without a step.
SLACK = 9
# The faint end of a subject's trail is restored in full from the inverse of this cover.
TRAIL_GAIN = 6
NO_LAYERS = Layers()
TILE_SIDE = 768
# With its margins and padding. The learned prior takes about 0.8 GB for such a tile.
LARGEST_GRID_SIDE = 1200


@dataclass(frozen=True)
class Tile:
    """`blurred` is a stack (C, H, W) of encoded values with white at 1, padded to the grid."""

    blurred: Array
    operator: Operator
    blur: Blur
    window: Window  # the tile's place in the picture
    terms: Terms
    noise: float  # with JPEG and kernel error
    tone: Tone
    white_noise: float = 0.0  # the part of `noise` that reaches the finest detail
    on_white: bool = False  # white is the ground, as of a page, and nothing is brighter
    layers: Layers = NO_LAYERS  # within the frame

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
    ) -> "Tile":
        """From `pixels`, which are the part `window` of the picture that `blur` describes."""
        grid = Grid.around(pixels.shape, tuple(2 * reach + SLACK for reach in blur_reach(blur)))
        operator = blur_operator(blur, grid, terms, (window[0].start, window[1].start))
        if layers.opacity is not None:
            operator = LayeredBlur(operator, grid.extend(layers.opacity), max(blur_reach(blur)))
        planes = grid.pad(to_planes(pixels if layers.seen is None else filled(pixels, layers.seen)))
        return cls(planes, operator, blur, window, terms, noise, tone, layers=layers)

    def part(self, window: Window) -> "Tile":
        """A smaller tile. `window` counts from the frame's corner."""
        pixels = from_planes(self.operator.grid.crop(self.blurred)[:, *window])
        rows, columns = (
            slice(outer.start + inner.start, outer.start + inner.stop)
            for outer, inner in zip(self.window, window, strict=True)
        )
        layers = self.layers.within(window)
        return Tile.cut(
            pixels, (rows, columns), self.blur, self.terms, self.noise, self.tone, layers
        )

    @cached_property
    def kernel(self) -> Array:
        """The one in the tile's middle."""
        return kernel_at(self.blur, self.window)

    @cached_property
    def light(self) -> Array:
        """`blurred` in the values on which the blur acted."""
        return to_linear(self.blurred) if self.tone == "linear" else self.blurred

    @cached_property
    def inside(self) -> Array:
        """(H, W): 1 where the picture was seen, 0 on the padding and under what covers it."""
        mask = np.zeros(self.operator.grid.shape, np.float32)
        mask[self.operator.grid.frame] = 1 if self.layers.seen is None else self.layers.seen
        return mask

    @cached_property
    def smeared(self) -> Array:
        """(H, W): `inside`, as far as the blur reaches there."""
        if not isinstance(self.operator, LayeredBlur):
            return self.inside
        return np.asarray(self.inside * np.clip(TRAIL_GAIN * self.operator.cover - 0.05, 0, 1))

    @cached_property
    def clipped(self) -> Array:
        """Where `blurred` is only a lower bound."""
        peak = float(self.blurred.max())
        ceiling = peak if peak > BEYOND_WHITE else 1.0
        clipped = self.blurred > CLIPPED * ceiling
        shoulder = self.blurred > SHOULDER * ceiling
        if self.tone == "linear" and shoulder.mean() < FEW_LIGHTS:
            near = cv2.dilate(
                clipped.max(axis=0).view(np.uint8), np.ones(self.kernel.shape, np.uint8)
            )
            clipped = shoulder & (near > 0)
        return clipped & (self.inside > 0) & (not self.on_white)


def tiling_for(reach: int) -> tuple[int, int]:
    """Side and margin. Tiles grow with the blur, to spend less on margins, while memory lasts."""
    margin = 3 * reach // 2 + 16
    affordable = max(LARGEST_GRID_SIDE - 2 * (margin + reach), 2 * margin)
    return min(max(TILE_SIDE, 16 * margin), affordable), margin


# Returns the sharp stack, encoded, on the tile's whole grid.
FinalPrior = Callable[[Tile, NonblindSettings], Array]
