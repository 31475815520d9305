"""Shots that differ by a shift alone.

With nothing else in the frame, a bright object's blur passes for a larger object, and both the
change of view and the flow stretch it. One kernel on the unstretched shot then fits better.
"""

from dataclasses import replace
from operator import itemgetter

import cv2
import numpy as np

from deblur_cli.analysis.clipping import is_blown_out
from deblur_cli.blind.kernel_fit import kernel_between
from deblur_cli.core.arrays import Array, fitted, resize, to_grey
from deblur_cli.core.filling import softened
from deblur_cli.core.kernels import centre_of_mass
from deblur_cli.core.operators.varying import WindowBlur
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.networks.constants import BRIGHTEST, CLIPPED
from deblur_cli.pair.exposure import match_exposure
from deblur_cli.pair.guide import Guide, pixel_positions, whole

SIDE, REACH = 160, 16
SMALLEST_SIDE = 48
# A shift is taken if it leaves under this share of the error that the flow does.
CLEARLY_BETTER = 0.6
# The exposure of a blown-out object is unknown. These multiples of white are tried on its rim.
BLOWN_LEVELS, BLOWN_ROUNDS = (1.1, 1.4, 1.9, 2.6, 3.6, 5, 8), 8


def only_shifted(blurred: Array, guide: Guide, flow: Array, refit_exposure: bool) -> Guide | None:
    """The `guide` with a shift for its view, if that explains the long shot better than `flow`."""
    shape, positions = fitted(blurred.shape, SIDE), pixel_positions(whole(blurred.shape))
    if min(shape) < SMALLEST_SIDE:
        return None
    flowed = guide.at(positions + flow)
    edges = np.abs(cv2.Laplacian(softened(to_grey(flowed[0]), 2), -1)).ravel() ** 2 + 1e-12
    moves = (cv2.perspectiveTransform(positions + flow, guide.view) - positions).reshape(-1, 2)
    view = np.eye(3)
    view[:2, 2] = edges @ moves / edges.sum()
    guide = replace(guide, view=view)
    guide = match_exposure(blurred, guide) if refit_exposure else guide
    shifted = guide.at(positions)
    valid = cv2.erode(resize(flowed[1] * shifted[1], shape), np.ones((5, 5), np.uint8))

    def light(picture: Array) -> Array:
        return resize(to_grey(to_linear(picture) if guide.linear else picture), shape)

    long, grey = light(blurred), resize(to_grey(blurred), shape)
    is_clipped, is_blown = grey > CLIPPED, refit_exposure and is_blown_out(grey)

    def fit(picture: Array, gain: float = 1) -> tuple[float, Array, float]:
        sharp, filled = gain * light(picture), long
        for _ in range(BLOWN_ROUNDS if is_blown else 1):
            kernel = kernel_between(sharp, filled, valid * (is_blown | ~is_clipped), REACH)
            predicted = WindowBlur(kernel, whole(shape)).forward(sharp)
            filled = np.where(is_clipped, np.maximum(predicted, long), long)
        both = np.array([np.minimum(predicted, 1), long])
        ours, theirs = to_encoded(both) if guide.linear else both
        return float(np.square(softened((ours - theirs) * valid, 1)).mean()), kernel, gain

    lit = float(np.quantile(light(shifted[0])[is_clipped], 0.75)) + 1e-6 if is_blown else 1
    fits = (fit(shifted[0], level / lit) for level in (BLOWN_LEVELS if is_blown else (1,)))
    by_shift, kernel, gain = min(fits, key=itemgetter(0))
    if by_shift >= CLEARLY_BETTER * fit(flowed[0])[0]:
        return None
    view[:2, 2] -= (centre_of_mass(kernel) - REACH)[::-1] * len(blurred) / shape[0]
    if is_blown and guide.curves is not None:
        curves = to_encoded(gain * to_linear(guide.curves)) if guide.linear else gain * guide.curves
        guide = replace(guide, curves=np.minimum(curves, BRIGHTEST))
    return replace(guide, view=view)
