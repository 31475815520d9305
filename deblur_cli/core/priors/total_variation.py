"""Isotropic total variation, with one edge map for all channels."""

from collections.abc import Callable

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.grid import gradient, gradient_adjoint
from deblur_cli.core.operators.uniform import Penalty

# Stepping past the plain ADMM update nearly halves the rounds needed.
RELAXATION = 1.7


class TotalVariation:
    """mu * |grad x|_1 on a stack (C, H, W), by ADMM. Serves one solve.

    `steepness` gives the slope of the tone curve at each pixel, for an image in linear light whose
    variation is to be measured as it will be seen.
    """

    def __init__(self, mu: float, steepness: Callable[[Array], Array] | None = None) -> None:
        self._mu = mu
        self._steepness = steepness
        self._carried: Array | None = None
        self._kept = np.ones(1, np.float32)

    def step(self, image: Array, beta: float) -> tuple[Array, Penalty]:
        field = np.array(gradient(image))
        if self._carried is not None:
            field *= RELAXATION
            self._carried *= 1 - RELAXATION * self._kept
            field += self._carried
        length = np.sqrt(np.einsum("dchw,dchw->hw", field, field) / len(image))
        threshold = self._mu / (2 * beta) * (self._steepness(image) if self._steepness else 1.0)
        self._kept = 1 - threshold / np.maximum(length, threshold)
        self._carried = field
        # The shrunk field, kept * field, minus the dual variable, (1 - kept) * field.
        return gradient_adjoint(*(field * (beta * (2 * self._kept - 1)))), Penalty(gradient=beta)
