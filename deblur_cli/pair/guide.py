"""The short shot, seen from the long one's view and at its exposure."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, resize, unpacked
from deblur_cli.core.tiling import Window
from deblur_cli.networks.constants import BRIGHTEST, CLIPPED

# Tone curves are tables over this many equal steps of the short shot's values.
CURVE_INPUTS = np.linspace(0, 1, 2**16, dtype=np.float32)
# The most pixels that cubic interpolation reads beyond a position.
REACH = 3


def pixel_scaling(source: tuple[int, ...], target: tuple[int, ...]) -> Array:
    """The homography from a picture's pixels to those of its resized copy."""
    across, down = target[1] / source[1], target[0] / source[0]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def rescaled_view(homography: Array, source: tuple[int, ...], target: tuple[int, ...]) -> Array:
    rescaled: Array = pixel_scaling(source, target) @ homography @ pixel_scaling(target, source)
    return rescaled


def pixel_positions(window: Window) -> Array:
    """(H, W, 2): each pixel's x and y."""
    rows, columns = (np.arange(span.start, span.stop, dtype=np.float32) for span in window)
    return np.dstack(np.meshgrid(columns, rows))


def whole(shape: tuple[int, ...]) -> Window:
    return slice(0, shape[0]), slice(0, shape[1])


def brightened(pixels: Array, curves: Array) -> Array:
    """`curves` has a column for each channel, or one for all."""
    steps = (np.clip(pixels, 0, 1) * (len(curves) - 1) + 0.5).astype(np.uint16)
    if curves.shape[1] == 1:
        return np.asarray(curves[:, 0].take(steps))
    return np.dstack([curve.take(steps[..., c]) for c, curve in enumerate(curves.T)])


@dataclass(frozen=True)
class Guide:
    """`view` maps the long shot's pixels to those of `pixels`; `curves` brighten them.

    `linear` says that the long shot's blur mixed linear light rather than stored values.
    `pixels` may be `packed`.
    """

    pixels: Array
    view: Array
    curves: Array | None = None
    linear: bool = True

    def resized(self, shape: tuple[int, ...]) -> Guide:
        view = rescaled_view(self.view, self.pixels.shape, shape)
        return replace(self, pixels=resize(unpacked(self.pixels), shape), view=view)

    @property
    def ceilings(self) -> Array:
        """For each channel, or for all: the developed values that are only lower bounds."""
        if self.curves is None:
            return np.array([CLIPPED])
        return np.asarray(
            np.minimum(self.curves[int(CLIPPED * len(self.curves))], CLIPPED * BRIGHTEST)
        )

    def developed(self) -> Guide:
        """With its curves applied once and for all."""
        if self.curves is None:
            return self
        return replace(self, pixels=brightened(self.pixels, self.curves), curves=None)

    def at(self, positions: Array, interpolation: int = cv2.INTER_CUBIC) -> tuple[Array, Array]:
        """The guide at `positions` in the long shot, and 1 where they lie within its frame."""
        sources = cv2.perspectiveTransform(positions, self.view)
        height, width = self.pixels.shape[:2]
        valid = cv2.inRange(sources, np.full(2, -0.5), np.array([width - 0.5, height - 0.5]))
        (left, right), (top, bottom) = (
            np.clip([axis.min() - REACH, axis.max() + REACH], 0, length - 1).astype(int)
            for axis, length in zip(cv2.split(sources), (width, height), strict=True)
        )
        pixels = unpacked(self.pixels[top : bottom + 1, left : right + 1])
        part = replace(self, pixels=pixels).developed()
        x, y = sources[..., 0] - float(left), sources[..., 1] - float(top)
        warped = cv2.remap(part.pixels, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE)
        return warped, (valid > 0).astype(np.float32)

    def over(self, blurred: Array, window: Window) -> Array:
        """The guide within `window`, and the long shot wherever the guide shows nothing."""
        warped, valid = self.at(pixel_positions(window))
        return cv2.blendLinear(np.minimum(warped, 1), blurred[window], valid, 1 - valid)
