"""The kernel stage: half the squared error of the estimated kernel, and its gradient."""

from collections.abc import Sequence

import cv2
import numpy as np

from deblur_cli.blind.kernel_fit import KernelSystem
from deblur_cli.blind.uniform.search import estimate_kernel, final_fit
from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.kernels import recentred
from deblur_cli.learning.weights.examples import Example
from deblur_cli.settings.blind import BlindSettings

# Leaves the estimate room to be wrong.
SPARE_TAPS = 6
# The equations are dense, so a huge kernel is differentiated through its strongest taps.
MOST_TAPS = 1500


def kernel_stage(settings: BlindSettings, terms: Terms, example: Example) -> tuple[float, Array]:
    """Estimate the kernel as blind-deblur does, then differentiate its last fit."""
    size = (max(example.kernel.shape) + SPARE_TAPS) | 1
    settings = settings.model_copy(update={"kernel_size": size})
    estimate = recentred(estimate_kernel(example.blurred, settings, terms), SPARE_TAPS // 2)
    fit = final_fit(example.blurred, estimate, settings)
    estimate = fit(terms).solve(estimate, settings.gamma)
    systems = [fit(tuple(unit)) for unit in np.eye(len(terms))]
    if estimate.shape != systems[0].correlation.shape or not fit(terms).autocorrelation.any():
        return float(np.sum(example.kernel**2)) / 2, np.zeros(len(terms))  # no edges to fit
    support = estimate > np.sort(estimate, axis=None)[-MOST_TAPS:][0]
    return kernel_loss(systems, terms, settings.gamma, support, *aligned(example.kernel, estimate))


def aligned(truth: Array, estimate: Array) -> tuple[Array, float]:
    """`truth` at its best fractional shift onto `estimate`, and its energy that falls outside."""
    padded = np.pad(truth, [(n, n) for n in estimate.shape])
    match = cv2.matchTemplate(padded, estimate, cv2.TM_CCORR)
    x, y = cv2.minMaxLoc(match[1:-1, 1:-1])[3]

    def vertex(three: Array) -> float:
        return 1 + float(
            (three[2] - three[0]) / max(2 * (2 * three[1] - three[0] - three[2]), 1e-9)
        )

    left, top = x + vertex(match[y + 1, x : x + 3]), y + vertex(match[y : y + 3, x + 1])
    shift = np.array([[1, 0, -left], [0, 1, -top]])
    moved = cv2.warpAffine(padded, shift, estimate.shape[::-1], flags=cv2.INTER_LANCZOS4)
    return moved, max(0.0, float(np.sum(truth**2) - np.sum(moved**2)))


def kernel_loss(
    systems: Sequence[KernelSystem],
    terms: Terms,
    gamma: float,
    support: Array,
    truth: Array,
    energy_outside: float = 0.0,
) -> tuple[float, Array]:
    """Loss and gradient of Eq. 8's normalised solution, for a fixed latent image and `support`.

    With M = sum_i w_i M_i and M k = sum_i w_i b_i, dL/dw_i = -(M^-1 dL/dk)' (M_i k - b_i).
    """
    taps = np.argwhere(support)
    lags = tuple((taps[:, None] - taps + np.subtract(support.shape, 1)).transpose(2, 0, 1))
    matrices = np.array([system.autocorrelation[lags] for system in systems], np.float64)
    matrices *= 1 + gamma / 100 * np.eye(len(taps))
    targets = np.array([system.correlation[support] for system in systems], np.float64)
    matrix = np.tensordot(terms, matrices, 1)
    raw = np.linalg.solve(matrix, np.dot(terms, targets))
    kernel = raw / raw.sum()
    error = kernel - truth[support]
    loss = (error @ error + np.sum(truth[~support] ** 2) + energy_outside) / 2
    adjoint = np.linalg.solve(matrix, (error - error @ kernel) / raw.sum())
    return float(loss), (targets - matrices @ raw) @ adjoint
