"""A first guess at how bright clipped highlights really were."""

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.nonblind.tile import Tile

ROUNDS = 30
# Added to the light, so that ratios in the shadows are not all noise.
PEDESTAL = 0.02
BRIGHTEST = 100.0
# Fewer clipped pixels than this are the picture's peak, not a plateau.
FEWEST_CLIPPED = 16


def recover_highlights(tile: Tile) -> Array | None:
    """A rough sharp stack in the values of `tile.light`, or None where nothing is clipped.

    Richardson-Lucy with momentum, with clipped pixels as lower bounds. Its multiplicative steps
    reach many times white in a few rounds, where additive ones take hundreds and ring meanwhile.
    """
    if np.count_nonzero(tile.clipped) < FEWEST_CLIPPED:
        return None
    pedestal = PEDESTAL - min(0.0, float(tile.light.min()))
    seen = tile.light + pedestal
    least_ratio = np.where(tile.clipped | (tile.inside == 0), np.float32(1), np.float32(0))
    most_ratio = np.where(tile.inside == 0, np.float32(1), np.float32(BRIGHTEST))
    sharp = previous = seen
    for round_ in range(ROUNDS):
        ahead = sharp * (sharp / previous) ** (round_ / (round_ + 1.5))
        ratio = seen / np.maximum(tile.operator.forward(ahead), PEDESTAL / 2)
        np.minimum(np.maximum(ratio, least_ratio, out=ratio), most_ratio, out=ratio)
        ahead *= tile.operator.adjoint(ratio)
        previous, sharp = sharp, np.clip(ahead, PEDESTAL / 4, BRIGHTEST, out=ahead)
    return sharp - pedestal
