"""Light is never negative: a strong check on ringing in shadows."""

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.operators import Penalty

# The coupling, relative to that of the gradient prior beside it.
STIFFNESS = 0.05


class LowerBound:
    """The constraint x >= floor, by ADMM. Serves one solve."""

    def __init__(self, floor: float = 0.0) -> None:
        self._floor = floor
        self._dual = np.zeros(1, np.float32)

    def step(self, image: Array, beta: float) -> tuple[Array, Penalty]:
        shifted = image + self._dual
        allowed = np.maximum(shifted, self._floor)
        self._dual = shifted - allowed
        allowed -= self._dual
        allowed *= STIFFNESS * beta
        return allowed, Penalty(intensity=STIFFNESS * beta)
