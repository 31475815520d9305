"""One shot of a burst, as seen from the reference's view and at its exposure."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from deblur_cli.blind.poses.lattice import enlarged
from deblur_cli.core.arrays import Array, resized_part, to_grey
from deblur_cli.core.filling import softened
from deblur_cli.core.grid import from_planes, to_planes
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.srgb import Tone, encoding_slope, to_linear
from deblur_cli.core.tiling import Window
from deblur_cli.pair.guide import Guide, pixel_positions

# Interpolation is wrong this close to a shot's own edge.
RIM = np.ones((5, 5), np.uint8)
GLOW_WIDTH = 10.0
DARKER_CEILING = 1.25


def grey_plane(planes: Array) -> Array:
    return to_grey(np.ascontiguousarray(from_planes(planes)))


@dataclass(frozen=True)
class Observation:
    """The part `window` of a shot. `light` is a stack of the values on which the blur acted."""

    window: Window
    light: Array
    valid: Array  # 1 within the shot's own frame
    clipped: Array
    tone: Tone

    @cached_property
    def grey(self) -> Array:
        return grey_plane(self.light)

    @cached_property
    def usable(self) -> Array:
        """`valid`, fading out near clipped pixels."""
        near = softened(self.clipped.max(axis=0).astype(np.float32), 3)
        return np.asarray(self.valid * np.maximum(1 - 4 * near, 0))

    @cached_property
    def plain(self) -> Array:
        """1 well away from highlights, whose glow the latent image seldom explains in full."""
        near = softened(self.clipped.max(axis=0).astype(np.float32), GLOW_WIDTH)
        return np.asarray(np.maximum(1 - 30 * near, 0))

    @cached_property
    def slope(self) -> Array:
        """How much a change of light shows."""
        if self.tone == "encoded":
            return np.ones_like(self.grey)
        return encoding_slope(softened(self.grey, 2))

    def error(self, residual: Array, width: float = 1.5) -> Array:
        """The local power of a grey `residual` as it shows, less what is finer than `width`."""
        return softened(cv2.GaussianBlur(residual * self.slope, (0, 0), width) ** 2, 4)

    def usual(self, error: Array) -> float:
        """Where the frame is empty or clipped, every model fits."""
        weights = self.usable[::4, ::4] + 1e-6
        return float(np.quantile(error[::4, ::4], 0.5, weights=weights, method="inverted_cdf"))


@dataclass(frozen=True)
class Member:
    """`shift` (h, w, 2) is a flow before the guide's view, and `trust` (h, w) says where the shot
    shows what the reference does. Both span the frame, and keep the size at which they were found.
    """

    index: int
    guide: Guide
    blur: PoseWeights
    shift: Array
    trust: Array
    variance: float = 1.0  # of its noise and of the error of its blur

    @classmethod
    def of(cls, index: int, guide: Guide) -> Member:
        """With no blur and no motion yet."""
        shape = guide.pixels.shape[:2]
        still = PoseWeights(np.zeros((1, 3)), np.ones(1), shape)
        return cls(index, guide, still, np.zeros((*shape, 2), "f4"), np.ones(shape, "f4"))

    @property
    def is_darker(self) -> bool:
        """Than the reference, so that it has measured light beyond that one's white."""
        return bool(self.guide.ceilings.min() > DARKER_CEILING)

    def observed(self, window: Window, tone: Tone) -> Observation:
        shape = self.blur.shape
        shift = resized_part(self.shift, shape, window) * np.float32(shape[0] / len(self.shift))
        values, valid = self.guide.at(pixel_positions(window) + shift, cv2.INTER_LANCZOS4)
        planes = to_planes(values)
        clipped = planes > self.guide.ceilings[:, None, None]
        light = to_linear(planes) if tone == "linear" else planes
        return Observation(window, light, cv2.erode(valid, RIM), clipped, tone)

    def enlarged(self, guide: Guide) -> Member:
        """With the same shot at a larger size."""
        return replace(self, guide=guide, blur=enlarged(self.blur, guide.pixels.shape))
