"""The critic: a network that looks at a quick deconvolution, and rates its blur place by place."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from deblur_cli.analysis.blur_map import precision, read_cells
from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import Blur, blur_reach
from deblur_cli.core.grid import Grid
from deblur_cli.core.operators.uniform import Penalty
from deblur_cli.core.operators.varying import blur_operator
from deblur_cli.core.srgb import Tone, to_encoded

# Of the weakly and the strongly regularised filter.
WEAK, STRONG = Penalty(0.003, 1e-4), Penalty(0.04, 1e-4)
# Rounds of guessing what lies outside the frame, or above white.
FILL_ROUNDS = 2
SLACK = 9
LEAST_UNCERTAINTY = 0.2


class Ratings(NamedTuple):
    """Planes with a value for each cell of the blur map's size. Decibels are on a log scale."""

    gain: Array  # what removing the blur gains
    shortfall: Array  # how much more the true blur would gain
    log_uncertainty: Array  # of `gain`
    tone_fits: Array  # log odds

    @classmethod
    def joined(cls, crops: Sequence[Ratings]) -> Self:
        """The cells of all crops in one row."""
        return cls(*np.hstack([np.reshape(crop, (len(crop), -1)) for crop in crops]))

    @property
    def weight(self) -> Array:
        return precision(self.log_uncertainty, LEAST_UNCERTAINTY)

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.weight))


def trial_planes(
    grey: Array, clipped: Array, blur: Blur, tone: Tone, corner: tuple[int, int] = (0, 0)
) -> Array:
    """(3, H, W) in stored values: `grey`, which is in `tone`, then its two deconvolutions.

    `corner` is the crop's first row and column in the picture.
    """
    grid = Grid.around(grey.shape, tuple(2 * reach + SLACK for reach in blur_reach(blur)))
    operator = blur_operator(blur, grid, origin=corner)
    seen = filled = grid.pad(grey)
    is_known, is_clipped = grid.embed(~clipped) > 0, grid.embed(clipped) > 0

    def deconvolved(*penalties: Penalty) -> list[Array]:
        residual = filled - operator.forward(filled)
        return [filled + change for change in operator.wieners(residual, penalties)]

    for _ in range(FILL_ROUNDS):
        predicted = operator.forward(np.maximum(deconvolved(STRONG)[0], min(0, grey.min())))
        np.maximum(predicted, seen, out=predicted, where=is_clipped)
        filled = np.where(is_known, seen, predicted)
    planes = grid.crop(np.array([seen, *deconvolved(WEAK, STRONG)]))
    return (to_encoded(planes) if tone == "linear" else planes).clip(-0.15, 1.15)


def rate(planes: Array) -> Ratings:
    """Of `trial_planes`."""
    return Ratings(*read_cells("critic", planes))
