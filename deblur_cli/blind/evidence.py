"""How well a kernel explains a picture, by a measure that does not favour "no blur".

The energy that the search minimises is lowest for the identity kernel (Levin et al. 2009). This
is a marginal likelihood instead: the blurred spectrum under a Gaussian model of sharp gradients,
which judges the kernel's magnitude, plus the sparsity of the restored edges, which judges phase.
"""

from functools import lru_cache

import numpy as np

from deblur_cli.blind.scene import Crop
from deblur_cli.core.arrays import Array
from deblur_cli.core.fourier import (
    Shape,
    fast_size,
    frequencies,
    kernel_spectrum,
    power,
    spectrum_kernel,
)
from deblur_cli.core.grid import Grid, gradient
from deblur_cli.core.kernels import identity_kernel
from deblur_cli.core.operators import Penalty, UniformBlur

# No kernel is exact: detail under this many times the noise variance counts for nothing.
TOLERANCE = 25.0
LEAST_NOISE = 0.004
SPARSITY_WEIGHT = 0.6
GRADIENT_VARIANCES = np.geomspace(1e-4, 3, 24, dtype=np.float32)
SOFTNESSES = (0.0, 1.1, 2.2)
SECTORS = 12
MOST_FREQUENCIES = 6000
FILL_ROUNDS = 3
CLIPPED_DISTANCE = 7


class Evidence:
    """The judge of kernels on one crop. Costs are in nats per pixel, and lower is better."""

    def __init__(self, crop: Crop) -> None:
        self._grey = crop.grey
        taper = np.outer(*map(_taper, crop.grey.shape)) * (crop.trust(CLIPPED_DISTANCE) + 1e-3)
        self._taper = taper / np.linalg.norm(taper)
        self._shape = fast_size(len(crop.grey)), fast_size(crop.grey.shape[1])
        # Tapering the gradients rather than the picture makes no edges of its own.
        across, down = (
            power(kernel_spectrum(g * self._taper, self._shape)) for g in gradient(crop.grey)
        )
        sharp = 1 / Penalty(1, 1e-3).spectrum(self._shape)
        self._spectrum = (across + down) * sharp
        self._sample = _sectors(self._shape)
        self._floor = TOLERANCE * max(crop.noise, LEAST_NOISE) ** 2
        self._seen = self._spectrum.ravel()[self._sample] + self._floor * (1 - 1 / TOLERANCE)
        sharp = sharp.ravel()[self._sample]
        self._scenes = [sharp * np.exp(-(width**2) / sharp) for width in SOFTNESSES]

    def spectral_cost(self, kernel: Array) -> tuple[float, float]:
        """Whittle's likelihood for the best-fitting scene, and the variance of its gradients.

        A scene may be soft, and may favour some directions: neither is credited to the kernel.
        """
        passed = self._power(kernel)
        fits = []
        for scene in self._scenes:
            model = GRADIENT_VARIANCES[:, None, None] * (passed * scene) + self._floor
            costs = np.mean(np.log(model) + self._seen / model, axis=2) / 2
            variance = np.median(GRADIENT_VARIANCES[costs.argmin(axis=0)])
            fits.append((float(costs.min(axis=0).mean()), float(variance)))
        return min(fits)

    def cost(self, kernel: Array) -> float:
        spectral, variance = self.spectral_cost(kernel)
        restored = wiener(self._grey, kernel, self._floor / variance)
        across, down = gradient(restored)
        energy = across * across + down * down
        relative = energy / (np.average(energy, weights=self._taper) + 1e-12)
        sparsity = np.average(np.log(relative + 0.1), weights=self._taper)
        return spectral + SPARSITY_WEIGHT * float(sparsity)

    def cepstrum(self, reach: int) -> Array:
        """Negative at the lags that match the kernel's zeros: a line's length, a disk's width."""
        logarithm = np.log(self._spectrum + self._floor / TOLERANCE)
        # A real spectrum repeats each value in its imaginary slot, which an even plane has at 0.
        real = logarithm * kernel_spectrum(identity_kernel(), self._shape)
        return spectrum_kernel(real, (2 * reach + 1,) * 2)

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


@lru_cache(maxsize=4)
def _sectors(shape: Shape) -> Array:
    """A sample of the slots of a packed spectrum, one row per range of directions."""
    slots = np.random.default_rng(0).integers(1, shape[0] * shape[1], MOST_FREQUENCIES)
    across, down = (f.ravel()[slots] for f in frequencies(shape))
    direction = np.arctan2(np.where(slots // shape[1] > shape[0] // 2, -down, down), across)
    # Sectors are centred on the axes, along which man-made scenes hold the most.
    order = np.roll(np.argsort(direction, kind="stable"), MOST_FREQUENCIES // SECTORS // 2)
    return slots[order].reshape(SECTORS, -1)


def _taper(length: int) -> Array:
    """A Tukey window, flat over the middle half."""
    distance = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return (np.sin(np.pi / 2 * np.minimum(4 * distance / length, 1)) ** 2).astype(np.float32)
