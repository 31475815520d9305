"""Weighted data terms with total variation (Pan et al., Eq. 14)."""

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import data_spectrum
from deblur_cli.core.fourier import fast_size, frequencies, kernel_spectrum, power
from deblur_cli.core.observation import PartialObservation
from deblur_cli.core.priors.bounds import Bounds
from deblur_cli.core.priors.total_variation import TotalVariation
from deblur_cli.core.solver import solve
from deblur_cli.core.srgb import to_encoded
from deblur_cli.nonblind.highlights import recover_highlights
from deblur_cli.nonblind.tile import Tile
from deblur_cli.settings.nonblind import NonblindSettings

ROUNDS = 16
# Print is fine and of full contrast: it takes longer, and the bounds do part of the prior's work.
PAGE_ROUNDS = 40
PAGE_STRENGTH = 0.5
# mu, in units of the noise that the data term lets through.
STRENGTH = 1.05
# JPEG and kernel error lie below this frequency, in cycles per pixel.
COARSE_BAND = 0.25
# White noise costs more: its peaks pass for fine detail.
WHITE_EMPHASIS = 1.6
# ADMM's couplings. They set how soon it converges, not where.
DATA_COUPLING = 0.2
PRIOR_COUPLING = 15.0


def restore_tv(tile: Tile, settings: NonblindSettings) -> Array:
    mu = (settings.mu or noise_matched_mu(tile)) * settings.smoothness
    rounds = PAGE_ROUNDS if tile.on_white else ROUNDS
    sharp = minimise_tv(tile, mu, rounds, recover_highlights(tile))
    return to_encoded(sharp) if tile.tone == "linear" else sharp


def noise_matched_mu(tile: Tile) -> float:
    """In proportion to the deviation of K'S noise, so that it suits any kernel and any weights."""
    shape = (fast_size(2 * len(tile.kernel) + 16), fast_size(2 * tile.kernel.shape[1] + 16))
    passed = power(kernel_spectrum(tile.kernel, shape)) * data_spectrum(tile.terms, shape) ** 2
    coarse = np.exp(-((np.hypot(*frequencies(shape)) / COARSE_BAND) ** 2))
    spectrum = (WHITE_EMPHASIS * tile.white_noise) ** 2 * (1 - coarse) + tile.noise**2 * coarse
    return (PAGE_STRENGTH if tile.on_white else STRENGTH) * float(
        np.sqrt(np.mean(passed * spectrum))
    )


def minimise_tv(tile: Tile, mu: float, rounds: int, start: Array | None = None) -> Array:
    """The sharp stack, in the values of `tile.light`."""
    linear = tile.tone == "linear"
    weight = tile.inside / DATA_COUPLING
    if linear:
        weight = weight * _steepness(tile.light) ** 2
    mu /= DATA_COUPLING
    priors = (
        TotalVariation(mu, (lambda light: _steepness(light.mean(axis=0))) if linear else None),
        Bounds(
            min(0.0, float(tile.light.min())),
            max(1.0, float(tile.light.max())) if tile.on_white else np.inf,
        ),
    )
    observation = PartialObservation(tile.light, weight, tile.clipped)
    betas = [PRIOR_COUPLING * mu] * rounds
    return solve(tile.operator, tile.light, priors, betas, start, observation)


def _steepness(light: Array) -> Array:
    """How much a change in light shows: the tone curve's slope, eased in deep shadow."""
    slope: Array = ((np.maximum(light, 0) + 0.04) / 0.24) ** -0.45
    return slope
