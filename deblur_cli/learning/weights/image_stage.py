"""The image stage: half the mean squared error of Eq. 14's solution, and its gradient."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from deblur_cli.analysis.effective_noise import effective_noise
from deblur_cli.analysis.picture import Analysis
from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import Terms, data_spectrum, filter_powers
from deblur_cli.core.fourier import fft, ifft, kernel_spectrum, power, product
from deblur_cli.core.grid import gradient, gradient_adjoint
from deblur_cli.core.operators.uniform import Penalty
from deblur_cli.learning.weights.examples import Example
from deblur_cli.nonblind.tile import Tile
from deblur_cli.nonblind.tv import ROUNDS, minimise_tv, noise_matched_mu

# Total variation has no Hessian, so the gradient is that of sqrt(|grad x|^2 + SMOOTHING^2).
SMOOTHING = 0.002
CG_STEPS = 40
MU_PROBE = 1e-3


def image_stage(terms: Terms, example: Example) -> tuple[float, Array]:
    """Restore the picture as `nonblind --final-prior tv` does, then differentiate the result."""
    blurred, kernel = example.blurred, example.kernel
    analysis = Analysis(blurred)
    window = (slice(0, blurred.shape[0]), slice(0, blurred.shape[1]))
    tile = Tile.cut(blurred, window, kernel, terms, effective_noise(analysis, kernel), "encoded")
    tile = replace(tile, white_noise=analysis.white_noise)
    mu = noise_matched_mu(tile)
    image = minimise_tv(tile, mu, 2 * ROUNDS)[0]

    grid, reach = tile.operator.grid, max(kernel.shape) // 2
    inner = np.zeros_like(blurred)
    inner[reach : len(inner) - reach, reach : inner.shape[1] - reach] = 1
    error = grid.embed(inner * (grid.crop(image) - example.sharp))
    residual = (tile.operator.forward(image) - tile.light[0]) * tile.inside * ~tile.clipped[0]
    slopes = image_gradient(image, residual, error, kernel, terms, mu)

    # mu follows the weights, and raising it acts as lowering all of them in proportion.
    probes = (replace(tile, terms=tuple(row)) for row in terms + MU_PROBE * np.eye(len(terms)))
    growth = np.log([noise_matched_mu(probe) / mu for probe in probes]) / MU_PROBE
    slopes -= growth * np.dot(slopes, terms)
    return float(np.sum(error**2) / (2 * inner.sum())), slopes / float(inner.sum())


def _tv_hessian(image: Array, smoothing: float) -> tuple[Callable[[Array], Array], float]:
    """The Hessian of smoothed total variation at `image`, and its typical stiffness."""
    across, down = gradient(image)
    stiffness = 1 / np.sqrt(across**2 + down**2 + smoothing**2)
    across, down = across * stiffness, down * stiffness

    def apply(plane: Array) -> Array:
        dx, dy = gradient(plane)
        along = across * dx + down * dy  # steepening an edge costs at a constant rate
        return gradient_adjoint(stiffness * (dx - across * along), stiffness * (dy - down * along))

    return apply, float(np.exp(np.log(stiffness).mean()))


def image_gradient(
    image: Array,
    residual: Array,
    error: Array,
    kernel: Array,
    terms: Terms,
    mu: float,
    smoothing: float = SMOOTHING,
) -> Array:
    """d(|error|^2 / 2)/dw at the minimum `image` of Eq. 14, where Kx - b is `residual`.

    With M = K'SK + mu/2 Hessian(TV), dL/dw_i = -(M^-1 error)' K'S_i residual.
    """
    shape = (image.shape[0], image.shape[1])
    blur = kernel_spectrum(kernel, shape)
    normal = power(blur) * data_spectrum(terms, shape)
    normal[0, 0] = max(normal[0, 0], 1e-3)  # derivative terms leave the mean free
    hessian, stiffness = _tv_hessian(image, smoothing)
    typical = normal + Penalty(gradient=mu / 2 * stiffness).spectrum(shape)

    def on_planes(apply: Callable[[Array], Array]) -> LinearOperator:
        size = (image.size, image.size)
        return LinearOperator(size, lambda v: apply(v.reshape(shape)).ravel(), dtype=np.float32)

    matrix = on_planes(lambda plane: ifft(fft(plane) * normal) + mu / 2 * hessian(plane))
    preconditioner = on_planes(lambda plane: ifft(fft(plane) / typical))
    adjoint = cg(matrix, error.ravel(), rtol=1e-3, maxiter=CG_STEPS, M=preconditioner)[0]
    back_projected = product(fft(residual), blur, conjugate=True)
    slopes = [adjoint @ ifft(back_projected * p).ravel() for p in filter_powers(shape)]
    return -np.array(slopes, np.float64)
