"""Least squares over non-negative unknowns: kernels' taps and poses' weights."""

from collections.abc import Callable

import numpy as np

from deblur_cli.core.arrays import Array


def projected_descent(
    hessian: Callable[[Array], Array], start: Array, slope: Array, curvature: Array, steps: int
) -> Array:
    """Minimise a quadratic over x >= 0 by FISTA (Beck and Teboulle 2009), for x of any shape.

    `slope` is the gradient at `start`. `curvature` scales the steps, and broadcasts against x. It
    need not bound the Hessian: a step that overshoots is taken back.
    """
    x, ahead, slope_ahead = start, start, slope
    for step in range(steps):
        moved = np.maximum(ahead - slope_ahead / curvature, 0)
        change = moved - ahead
        bent = hessian(change)
        if np.vdot(change, bent) > np.vdot(change, curvature * change):
            curvature = 1.5 * curvature
            continue
        momentum = step / (step + 3)
        moved_slope = slope_ahead + bent
        ahead = moved + momentum * (moved - x)
        slope_ahead = moved_slope + momentum * (moved_slope - slope)
        x, slope = moved, moved_slope
    return x
