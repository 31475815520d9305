"""How well a kernel explains a picture, by a measure that does not favour "no blur".

The energy that the search minimises is lowest for the identity kernel (Levin et al. 2009). This
is a marginal likelihood instead: the blurred spectrum under a Gaussian model of sharp gradients,
which judges the kernel's magnitude, plus the sparsity of the restored edges, which judges phase.
"""

import numpy as np

from deblur_cli.blind.scene import Crop
from deblur_cli.core.arrays import Array
from deblur_cli.core.fourier import fast_size, frequencies, kernel_spectrum, power
from deblur_cli.core.grid import Grid, gradient
from deblur_cli.core.operators import Penalty, UniformBlur

# No kernel is exact: detail under this many times the noise variance counts for nothing.
TOLERANCE = 12.0
LEAST_NOISE = 0.004
SPARSITY_WEIGHT = 0.3
GRADIENT_VARIANCES = np.geomspace(1e-4, 1e-1, 24, dtype=np.float32)[:, None]
MOST_FREQUENCIES = 12_000
FILL_ROUNDS = 3


class Evidence:
    """The judge of kernels on one crop. Costs are in nats per pixel, and lower is better."""

    def __init__(self, crop: Crop) -> None:
        self._grey = crop.grey
        self._taper = np.outer(*map(_taper, crop.grey.shape))
        self._shape = fast_size(len(crop.grey)), fast_size(crop.grey.shape[1])
        tapered = (crop.grey - crop.grey.mean()) * self._taper / np.linalg.norm(self._taper)
        count = self._shape[0] * self._shape[1]
        self._sample = np.random.default_rng(0).integers(1, count, min(count, MOST_FREQUENCIES))
        self._floor = TOLERANCE * max(crop.noise, LEAST_NOISE) ** 2
        self._seen = self._power(tapered) + self._floor * (1 - 1 / TOLERANCE)
        self._sharp = 1 / (Penalty(1, 1e-3).spectrum(self._shape).ravel()[self._sample])

    def spectral_cost(self, kernel: Array) -> tuple[float, float]:
        """Whittle's likelihood at the best variance of the sharp gradients, and that variance."""
        model = GRADIENT_VARIANCES * (self._power(kernel) * self._sharp) + self._floor
        costs = np.mean(np.log(model) + self._seen / model, axis=1) / 2
        return float(costs.min()), float(GRADIENT_VARIANCES[costs.argmin(), 0])

    def cost(self, kernel: Array) -> float:
        spectral, variance = self.spectral_cost(kernel)
        restored = wiener(self._grey, kernel, self._floor / variance)
        across, down = gradient(restored)
        energy = across * across + down * down
        relative = energy / (np.average(energy, weights=self._taper) + 1e-12)
        sparsity = np.average(np.log(relative + 0.1), weights=self._taper)
        return spectral + SPARSITY_WEIGHT * float(sparsity)

    def _power(self, plane: Array) -> Array:
        return power(kernel_spectrum(plane, self._shape)).ravel()[self._sample]


def wiener(grey: Array, kernel: Array, smoothing: float) -> Array:
    """A linear restoration, with what lies outside the frame guessed along the way."""
    grid = Grid.around(grey.shape, kernel.shape)
    operator, penalty = UniformBlur(kernel, grid), Penalty(gradient=smoothing)
    restored = grid.pad(grey)
    for _ in range(FILL_ROUNDS):
        filled = operator.forward(restored)
        filled[grid.frame] = grey
        restored = operator.wiener(filled, penalty)
    return grid.crop(restored)


def _taper(length: int) -> Array:
    """A Tukey window, flat over the middle half."""
    distance = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return (np.sin(np.pi / 2 * np.minimum(4 * distance / length, 1)) ** 2).astype(np.float32)
