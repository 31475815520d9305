"""Light is never negative, nor print whiter than its page: strong checks on ringing."""

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.operators.uniform import Penalty

# The coupling, relative to that of the gradient prior beside it.
STIFFNESS = 0.08


class Bounds:
    """The constraint floor <= x <= ceiling, by ADMM. Serves one solve."""

    def __init__(self, floor: float, ceiling: float = np.inf) -> None:
        self._limits = floor, ceiling
        self._dual = np.zeros(1, np.float32)

    def step(self, image: Array, beta: float) -> tuple[Array, Penalty]:
        shifted = image + self._dual
        allowed = np.clip(shifted, *self._limits)
        self._dual = shifted - allowed
        allowed -= self._dual
        allowed *= STIFFNESS * beta
        return allowed, Penalty(intensity=STIFFNESS * beta)
