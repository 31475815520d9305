"""Priors on one plane that favour sharp pictures over blurred ones, for estimating a blur."""

from dataclasses import dataclass

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.grid import gradient, gradient_adjoint
from deblur_cli.core.operators.uniform import Penalty

# Intensity penalties follow beta at this share, up to a cap past which they would freeze the image.
INTENSITY_SHARE = 0.25
MOST_INTENSITY = 0.02


def strong_gradients(image: Array, threshold: float) -> tuple[Array, Array]:
    """The gradient where it is longer than `threshold`, and 0 elsewhere (Eq. 10)."""
    across, down = gradient(image)
    kept = cv2.threshold(cv2.magnitude(across, down), threshold, 1, cv2.THRESH_BINARY)[1]
    across *= kept
    down *= kept
    return across, down


def _gradient_term(across: Array, down: Array, beta: float) -> tuple[Array, Penalty]:
    right_side = gradient_adjoint(across, down)
    right_side *= beta
    return right_side, Penalty(gradient=beta)


def _intensity_term(
    image: Array, candidates: Array | bool, weight: float, beta: float
) -> tuple[Array, Penalty]:
    """The step of weight * |x|_0, taken over `candidates` alone."""
    alpha = min(INTENSITY_SHARE * beta, MOST_INTENSITY)
    dropped = candidates & (image < (weight / alpha) ** 0.5)
    return np.where(dropped, np.float32(0), alpha * image), Penalty(intensity=alpha)


@dataclass(frozen=True)
class SparseGradients:
    """weight * |grad x|_0."""

    weight: float

    def step(self, image: Array, beta: float) -> tuple[Array, Penalty]:
        return _gradient_term(*strong_gradients(image, (self.weight / beta) ** 0.5), beta)


@dataclass(frozen=True)
class SparseIntensities:
    """weight * |x - background|_0: most of a page is bare, and ink lies on one side of it."""

    weight: float
    background: float
    dark_ink: bool

    def step(self, image: Array, beta: float) -> tuple[Array, Penalty]:
        sign = -1 if self.dark_ink else 1
        right_side, penalty = _intensity_term(
            sign * (image - self.background), True, self.weight, beta
        )
        return sign * right_side + penalty.intensity * self.background, penalty


@dataclass(frozen=True)
class SparseDarkChannel:
    """weight * |D(x)|_0, where D is the minimum over each square of `patch` pixels a side."""

    weight: float
    patch: int

    def step(self, image: Array, beta: float) -> tuple[Array, Penalty]:
        # An opening leaves unchanged exactly those pixels that are the darkest of some patch.
        opened = cv2.morphologyEx(image, cv2.MORPH_OPEN, np.ones((self.patch,) * 2, np.uint8))
        return _intensity_term(image, image <= opened, self.weight, beta)


@dataclass(frozen=True)
class NormalizedSparsity:
    """weight * |grad x|_1 / |grad x|_2, with both norms taken per pixel."""

    weight: float

    def step(self, image: Array, beta: float) -> tuple[Array, Penalty]:
        across, down = gradient(image)
        length = cv2.magnitude(across, down) + 1e-9
        energy = float(np.vdot(length, length))
        threshold = self.weight / (2 * beta) / (energy / length.size) ** 0.5
        # The numerator shrinks every gradient; the denominator gives it back to the long ones.
        restored = 1 / max(1 - threshold * float(length.sum()) / energy, 0.25)
        kept = np.clip((1 - threshold / length) * restored, 0, 1)
        return _gradient_term(across * kept, down * kept, beta)
