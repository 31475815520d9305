"""The matte: a network that says, for every second pixel, whether a given blur is there."""

import math

import numpy as np

from deblur_cli.core.arrays import Array, resize, to_colour, to_grey
from deblur_cli.core.blur import Blur, blur_reach, blur_spread, reduced
from deblur_cli.core.grid import Grid
from deblur_cli.core.operators.uniform import Penalty
from deblur_cli.core.operators.varying import blur_operator
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.networks.constants import BLUR_MAP_STRIDE
from deblur_cli.networks.runtime import run_padded

# Under a weaker penalty, the ringing of sharp parts would cover the blurred ones.
PENALTY = Penalty(0.08, 0.01)
# The network reads a picture reduced until the blur's deviation is at most the first of these, and
# a large one further, down to the second or to this many pixels.
SPREADS = (8.0, 2.5)
MOST_PIXELS = 600_000


def matte_planes(picture: Array, blur: Blur, corner: tuple[int, int] = (0, 0)) -> Array:
    """(6, H, W): the grey; what blurring it again removes; what a mild deconvolution adds, and
    what that leaves unexplained; and two colour differences."""
    grid = Grid.around(picture.shape, tuple(2 * reach + 9 for reach in blur_reach(blur)))
    operator, grey = blur_operator(blur, grid, origin=corner), grid.pad(to_grey(picture))
    removed = grey - operator.forward(grey)
    added = operator.wiener(removed, PENALTY)
    red, green, blue = to_colour(picture).transpose(2, 0, 1)
    trials = map(grid.crop, (grey, removed, added, removed - operator.forward(added)))
    return np.array([*trials, red - green, blue - green])


def reading_scale(
    shape: tuple[int, ...], deviation: float, widest: float = SPREADS[0]
) -> tuple[tuple[int, int], float]:
    """The shape at which a picture with a blur of this `deviation` is read, and its factor."""
    deviation = max(deviation, 1e-3)
    affordable = max(math.sqrt(MOST_PIXELS / (shape[0] * shape[1])), SPREADS[1] / deviation)
    factor = min(widest / deviation, affordable)
    factor = factor if factor < 0.85 else 1.0
    return (max(2, round(shape[0] * factor)), max(2, round(shape[1] * factor))), factor


def read_matte(picture: Array, blur: Blur) -> tuple[Array, float]:
    """(h, w, 4) over the whole frame, and the blur's deviation in those pixels.

    The planes are the log odds that the blur is there; those that a place without it lies in front
    of what has it; how much a deconvolution changes there; and how much it leaves unexplained.
    """
    deviation = blur_spread(blur, picture.shape)
    shape, factor = reading_scale(picture.shape, deviation)
    picture, blur = resize(picture, shape), reduced(blur, shape, factor)

    def read(window: Window) -> Array:
        planes = matte_planes(picture[window], blur, (window[0].start, window[1].start))
        rows, columns = (-(-side // 2) for side in planes.shape[1:])
        odds = run_padded("matte", BLUR_MAP_STRIDE, grey=planes)[0][:, :rows, :columns]
        return np.dstack(
            [*(resize(plane, planes.shape[1:]) for plane in odds), *np.abs(planes[2:4])]
        )

    return map_tiles(read, shape, 1024, 64), deviation * factor
