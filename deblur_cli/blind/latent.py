"""The intermediate latent image (Algorithm 1): only the salient edges, made sharp."""

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.operators.uniform import Operator
from deblur_cli.core.priors.sparse import (
    NormalizedSparsity,
    SparseDarkChannel,
    SparseGradients,
    SparseIntensities,
    strong_gradients,
)
from deblur_cli.core.solver import ProximalPrior, rising, solve
from deblur_cli.settings.blind import BlindSettings, PriorName

# The paper doubles beta. Tripling it finds the same kernels in two thirds of the rounds.
BETA_GROWTH = 3.0
TEXT_INTENSITY_WEIGHT = 0.2
DARK_CHANNEL_WEIGHT = 0.2
DARK_CHANNEL_PATCH = 15


def latent_image(operator: Operator, padded: Array, settings: BlindSettings) -> Array:
    """Solve Eq. 9 on the operator's grid, with the prior, lambda and beta_max of `settings`."""
    first = 2 * settings.lambda_
    betas = rising(first, max(settings.beta_max, 2 * first), BETA_GROWTH)
    return solve(operator, padded, _priors(settings.prior, settings.lambda_, padded), betas)


def salient_edges(
    latent: Array, settings: BlindSettings, height: float = 1.0
) -> tuple[Array, Array]:
    """The gradients above `height` * sqrt(lambda). Fainter ones still hold some of the blur."""
    return strong_gradients(latent, height * settings.lambda_**0.5)


def _priors(name: PriorName, weight: float, blurred: Array) -> list[ProximalPrior]:
    match name:
        case "gradient":
            return [SparseGradients(weight)]
        case "text":
            darkest, dark, middle, light, lightest = np.percentile(
                blurred[::3, ::3], (1, 10, 50, 90, 99)
            )
            dark_ink = bool(middle - darkest > lightest - middle)
            background = float(light if dark_ink else dark)
            return [
                SparseGradients(weight),
                SparseIntensities(TEXT_INTENSITY_WEIGHT * weight, background, dark_ink),
            ]
        case "dark-channel":
            darkness = SparseDarkChannel(DARK_CHANNEL_WEIGHT * weight, DARK_CHANNEL_PATCH)
            return [SparseGradients(weight), darkness]
        case "normalized-sparsity":
            return [NormalizedSparsity(weight)]
