"""Fitting data that have unknown borders, clipped highlights and pixels of unequal worth."""

import numpy as np

from deblur_cli.core.arrays import Array


class PartialObservation:
    """The data term sum(weight * (Kx - blurred)^2), split off by ADMM (Almeida and Figueiredo).

    All arrays cover the working grid. `weight` is 0 outside the frame, and works best near 1
    inside it. Where `clipped`, the blurred value is only a lower bound. Serves one solve.
    """

    def __init__(self, blurred: Array, weight: Array, clipped: Array | None = None) -> None:
        self._blurred = blurred
        self._share = weight / (weight + 1)
        self._floor = None
        if clipped is not None and clipped.any():
            self._floor = np.where(clipped, np.float32(0), np.float32(-np.inf))
        self._correction = np.zeros_like(blurred)

    def target(self, reblurred: Array) -> Array:
        # The scaled dual variable is minus the last correction.
        target: Array = reblurred - self._correction
        correction = np.subtract(self._blurred, target, out=self._correction)
        if self._floor is not None:
            np.maximum(correction, self._floor, out=correction)
        correction *= self._share
        target += correction
        target += correction
        return target
