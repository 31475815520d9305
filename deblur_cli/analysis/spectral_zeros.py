"""How well a blur explains a picture, by the pattern of lost frequencies that it leaves there.

Only the pattern is compared, without the spectrum's smooth outline, so the measure is not misled
by parts of the scene that are soft or out of focus. It needs no deconvolution.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from deblur_cli.analysis.clipping import trust_away_from
from deblur_cli.core.arrays import Array
from deblur_cli.core.grid import gradient

# The side of a crop, and the farthest reach of a kernel whose pattern it resolves.
SIDE = 192
LONGEST_REACH = 24
# In cycles per pixel: the band that is compared, the part of it that gives the scene's strength,
# and the width of the smoothing that gives a spectrum's outline.
BAND = (0.02, 0.3)
STRONG_BAND = 0.15
OUTLINE = 0.03
CLIPPED_DISTANCE = 7


class SpectralZeros:
    """The spectra of some square grey crops, given their clipped pixels and their noise."""

    def __init__(self, crops: Sequence[Array], clipped: Sequence[Array], noise: float) -> None:
        self._side = side = len(crops[0])
        frequency = np.fft.fftshift(np.fft.fftfreq(side)).astype(np.float32)
        radius = np.hypot(frequency[:, None], frequency)
        self._band = (radius > BAND[0]) & (radius < BAND[1])
        self._strong = self._band & (radius < STRONG_BAND)
        difference = (2 * np.sin(np.pi * frequency)) ** 2
        self._floor = 2 * noise**2 * (difference[:, None] + difference) + 1e-9
        taper = np.sqrt(np.outer(np.hanning(side), np.hanning(side)), dtype=np.float32)
        taper /= np.linalg.norm(taper)
        self._spectra = [
            self._power(np.array(gradient(crop)) * taper * trust_away_from(mask, CLIPPED_DISTANCE))
            for crop, mask in zip(crops, clipped, strict=True)
        ]
        self._seen = np.array([self._pattern(power + self._floor) for power in self._spectra])
        # A crop counts as far as its detail stands above the noise: empty sky says nothing.
        clarity = [np.log1p(power / self._floor)[self._band].mean() for power in self._spectra]
        self._weights = np.square(clarity) + 1e-9

    def correlation(self, kernels: Sequence[Array]) -> float:
        """Of what each crop's kernel predicts with what is seen: 0 for none, 0.5 for a good one.

        Where the blur changes within a crop, a stack of kernels stands for it.
        """
        patterns, last = [], np.zeros(0)
        for kernel, power in zip(kernels, self._spectra, strict=True):
            if not np.array_equal(kernel, last):
                passed, last = self._power(kernel.reshape(-1, *kernel.shape[-2:])), kernel
            strength = power[self._strong].sum() / (passed[self._strong].sum() + 1e-9)
            patterns.append(self._pattern(strength * passed + 1.5 * self._floor))
        predicted = np.array(patterns)
        norms = np.linalg.norm(predicted, axis=1) * np.linalg.norm(self._seen, axis=1)
        each = np.sum(predicted * self._seen, axis=1) / (norms + 1e-9)
        return float(np.average(each, weights=self._weights))

    def _power(self, planes: Array) -> Array:
        square, total = np.zeros((2, self._side, self._side), np.float32)
        for plane in planes[:, : self._side, : self._side]:
            square[: len(plane), : plane.shape[1]] = plane
            total += cv2.magnitude(*cv2.split(cv2.dft(square, flags=cv2.DFT_COMPLEX_OUTPUT))) ** 2
        return cv2.GaussianBlur(np.fft.fftshift(total), (0, 0), 1)

    def _pattern(self, power: Array) -> Array:
        logarithm = np.log(power, dtype=np.float32)
        outline = cv2.GaussianBlur(logarithm, (0, 0), OUTLINE * self._side)
        return np.asarray((logarithm - outline)[self._band])
