"""The kernel that best carries a latent image to the blurred one (Eq. 8)."""

from dataclasses import dataclass

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.fourier import (
    difference_power,
    fast_size,
    fft,
    ifft,
    kernel_spectrum,
    product,
    spectrum_kernel,
)
from deblur_cli.core.grid import Grid, gradient
from deblur_cli.core.kernels import identity_kernel, normalised
from deblur_cli.core.nonnegative import projected_descent

DESCENT_STEPS = 20
GRADIENTS_ONLY = (0.0, 1.0, 1.0, 0.0, 0.0, 0.0)
LAPLACIAN = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]], np.float32)


@dataclass(frozen=True)
class KernelSystem:
    """The normal equations of Eq. 8, before gamma. Those of several crops add up.

    sum_i w_i A_i'A_i is a convolution with `autocorrelation`, which is twice as wide as the kernel,
    and sum_i w_i A_i'b_i is `correlation`.
    """

    autocorrelation: Array
    correlation: Array

    def __add__(self, other: KernelSystem) -> KernelSystem:
        return KernelSystem(
            self.autocorrelation + other.autocorrelation, self.correlation + other.correlation
        )

    def solve(self, start: Array, gamma: float, smoothness: float = 0.0) -> Array:
        """The best non-negative kernel, by accelerated projected descent from `start`.

        `gamma` is in hundredths of the matrix's diagonal, so it suits any size and contrast.
        `smoothness` weighs the kernel's own gradient, in whole diagonals.
        """
        diagonal = float(self.autocorrelation.max())
        if diagonal <= 0:
            return start
        lags = self.autocorrelation.shape
        shape = fast_size(lags[0] + 2), fast_size(lags[1] + 2)
        matrix = kernel_spectrum(self.autocorrelation, shape)
        matrix += kernel_spectrum(LAPLACIAN * (smoothness * diagonal), shape)
        ridge = gamma / 100 * diagonal
        support, plane = np.s_[: start.shape[0], : start.shape[1]], np.zeros(shape, np.float32)

        def hessian(taps: Array) -> Array:
            plane[support] = taps
            return ifft(product(fft(plane), matrix))[support] + ridge * taps

        slope, bound = hessian(start) - self.correlation, np.abs(matrix).max() + ridge
        return normalised(projected_descent(hessian, start, slope, bound, DESCENT_STEPS))


def gradient_weights(terms: Terms, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The five derivative terms, as a real spectrum on each of the two gradients."""
    across, down = difference_power(shape)
    _, dx, dy, dxx, dyy, dxy = (float(weight) for weight in terms)
    return dx + dxx * across + dxy / 2 * down, dy + dyy * down + dxy / 2 * across


def kernel_system(
    latent: Array,
    edges: tuple[Array, Array],
    blurred: Array,
    known: Array,
    kernel: Array,
    terms: Terms,
    trust: Array | None = None,
) -> KernelSystem:
    """Eq. 8 for kernels of the shape of `kernel`. All pictures cover one working grid.

    The derivative terms fit `edges` in place of the gradient of `latent`. Where `known` is false,
    the blurred picture is taken to be what `kernel` predicts, so that it pulls neither way.
    `trust`, from 0 to 1, weighs the edges that the fit rests on.
    """
    shape = blurred.shape
    weights: list[Array | float] = [*gradient_weights(terms, shape)]
    intensity = float(terms[0])
    sources, targets = list(edges), list(gradient(blurred))
    masks = [known & np.roll(known, -1, axis) for axis in (1, 0)]
    if intensity:
        mean = latent.mean()
        weights.append(intensity)
        sources.append(latent - mean)
        targets.append(blurred - mean)
        masks.append(known)

    blur = kernel_spectrum(kernel, shape)
    normal, right = np.zeros((2, *shape), np.float32)
    for weight, source, target, mask in zip(weights, sources, targets, masks, strict=True):
        spectrum = fft(source)
        residual = (target - ifft(product(spectrum, blur))) * mask
        # Distrusted edges still predict. Cutting them out would leave stubs, which grow streaks.
        if trust is not None:
            spectrum = fft(source * trust)
            residual *= trust
        weighted = spectrum * weight
        normal += product(weighted, spectrum, conjugate=True)
        right += product(fft(residual), weighted, conjugate=True)
    right += product(normal, blur)
    lags = tuple(2 * side - 1 for side in kernel.shape)
    return KernelSystem(spectrum_kernel(normal, lags), spectrum_kernel(right, kernel.shape))


def kernel_between(sharp: Array, blurred: Array, weight: Array, reach: int) -> Array:
    """The one kernel, not centred, that best carries a known `sharp` plane to the `blurred` one."""
    grid = Grid.around(sharp.shape, (2 * reach + 1,) * 2)
    sharp, blurred = (grid.pad(without_finest(plane)) for plane in (sharp, blurred))
    kernel, weight, edges = np.pad(identity_kernel(), reach), grid.embed(weight), gradient(sharp)
    for _ in range(2):
        system = kernel_system(sharp, edges, blurred, weight > 0, kernel, GRADIENTS_ONLY, weight)
        for _ in range(2):
            kernel = system.solve(kernel, 0, 0.002)
    return kernel


def without_finest(plane: Array) -> Array:
    """The finest detail is mostly noise."""
    return cv2.GaussianBlur(plane, (0, 0), 0.7)
