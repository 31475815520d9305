"""How well a kernel explains a picture, by a measure that does not favour "no blur".

The energy that the search minimises is often lowest for the identity kernel, because blur makes
gradients smaller. The ratio of their 1-norm to their 2-norm does not fall with blur, so it costs_on
the latent image here, together with what that image leaves unexplained.
"""

import cv2
import numpy as np

from deblur_cli.blind.alternation import LEAST_LAMBDA_PER_VARIANCE, Canvas
from deblur_cli.blind.scene import Crop
from deblur_cli.core.arrays import Array
from deblur_cli.core.grid import gradient
from deblur_cli.core.operators.uniform import UniformBlur
from deblur_cli.settings.blind import BlindSettings

LAMBDA = 1e-3
# Fitted so that the cost ranks candidate kernels as the quality of their restorations does.
RESIDUAL_WEIGHT = 0.27
CLIPPED_DISTANCE = 7


def taper(crop: Crop) -> Array:
    """Weights that fade towards the frame's edge and towards clipped pixels."""
    distances = (
        np.minimum(np.arange(n) + 0.5, n - 0.5 - np.arange(n)) / n for n in crop.grey.shape
    )
    rows, columns = (np.sin(np.pi / 2 * np.minimum(4 * d, 1), dtype=np.float32) for d in distances)
    weights: Array = np.outer(rows**2, columns**2) * (crop.trust(CLIPPED_DISTANCE) + 1e-3)
    return weights


class SparsityCost:
    """The judge of kernels on one crop, or on the part of it that `weights` picks."""

    def __init__(self, crop: Crop, weights: Array | None = None) -> None:
        self._crop = crop
        weights = taper(crop) if weights is None else weights
        self._weights = weights / weights.sum()
        self._settings = BlindSettings().model_copy(
            update={"lambda_": max(LAMBDA, LEAST_LAMBDA_PER_VARIANCE * crop.noise**2)}
        )

    def cost(self, kernel: Array) -> float:
        """Lower is better. A lead of 0.03 picks the better of two kernels three times in four."""
        canvas = Canvas(self._crop, kernel.shape)
        latent, _, _ = canvas.sharpen(UniformBlur(kernel, canvas.grid), self._settings, 0)
        lengths = canvas.grid.crop(cv2.magnitude(*gradient(latent)))
        one, two, residual = (
            float(np.vdot(self._weights, values)) + 1e-12
            for values in (lengths, lengths**2, canvas.residual() ** 2)
        )
        return float(np.log(one / two**0.5) + RESIDUAL_WEIGHT * np.log(residual))


def mean_cost(costs_on: list[SparsityCost], kernel: Array) -> float:
    return sum(judge.cost(kernel) for judge in costs_on) / len(costs_on)
