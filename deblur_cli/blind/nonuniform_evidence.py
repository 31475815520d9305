"""Does a blur fit every part of the frame?

A kernel stamps its pattern of lost frequencies on the spectrum of any scene. Matching that pattern
alone, without the spectrum's smooth outline, is not misled by parts that are soft or out of focus.
"""

import math
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from deblur_cli.blind.scene import Crop, Scene
from deblur_cli.core.arrays import Array
from deblur_cli.core.grid import gradient
from deblur_cli.core.poses import PoseWeights, kernel_at
from deblur_cli.core.pyramid import STEP
from deblur_cli.core.tiling import Window

SIDE = 192
PLACES = (0.16, 0.5, 0.84)
# In cycles per pixel: the band that is compared, the part of it that gives the scene's strength,
# and the width of the smoothing that gives a spectrum's outline.
BAND = (0.02, 0.3)
STRONG_BAND = 0.15
OUTLINE = 0.03
LEAST_NOISE = 0.002
CLIPPED_DISTANCE = 7


def whole_crop(scene: Scene, level: int) -> Crop:
    return scene.crops(level, max(scene.shape), 1)[0]


def part_of(whole: Crop, window: Window) -> Crop:
    return replace(whole, grey=whole.grey[window], clipped=whole.clipped[window])


def spread_windows(shape: tuple[int, ...], side: int, places: tuple[float, ...]) -> list[Window]:
    """Windows centred at `places` along each axis (0 to 1), moved as needed to fit the frame."""

    def spans(length: int) -> list[slice]:
        size = min(side, length)
        starts = {int(np.clip(place * length - size / 2, 0, length - size)) for place in places}
        return [slice(start, start + size) for start in sorted(starts)]

    return list(product(spans(shape[0]), spans(shape[1])))


class FrameJudge:
    """The spectra of nine crops spread over the frame."""

    def __init__(self, whole: Crop) -> None:
        self._shape = whole.grey.shape
        self._side = side = min(SIDE, min(self._shape) // 3 * 2)
        self._windows = spread_windows(self._shape, side, PLACES)
        frequency = np.fft.fftshift(np.fft.fftfreq(side)).astype(np.float32)
        radius = np.hypot(frequency[:, None], frequency)
        self._band = (radius > BAND[0]) & (radius < BAND[1])
        self._strong = self._band & (radius < STRONG_BAND)
        difference = (2 * np.sin(np.pi * frequency)) ** 2
        noise = max(whole.noise, LEAST_NOISE)
        self._floor = 2 * noise**2 * (difference[:, None] + difference) + 1e-9
        taper = np.sqrt(np.outer(*[np.hanning(side)] * 2), dtype=np.float32)
        taper /= np.linalg.norm(taper)
        self._spectra = [
            self._power(np.array(gradient(crop.grey)) * (taper * crop.trust(CLIPPED_DISTANCE)))
            for crop in (part_of(whole, window) for window in self._windows)
        ]
        self._seen = np.array([self._pattern(power + self._floor) for power in self._spectra])

    def match(self, blur: PoseWeights) -> float:
        """The correlation of the patterns that `blur` predicts with those seen: 0 for none."""
        blur = blur.scaled(self._shape)
        patterns = []
        for window, power in zip(self._windows, self._spectra, strict=True):
            passed = self._power(kernel_at(blur, window)[None])
            strength = power[self._strong].sum() / passed[self._strong].sum()
            patterns.append(self._pattern(strength * passed + 1.5 * self._floor))
        predicted = np.array(patterns)
        depth, contrast = (np.linalg.norm(p, axis=1) for p in (predicted, self._seen))
        correlations = np.sum(predicted * self._seen, axis=1) / (depth * contrast + 1e-9)
        # A crop counts as far as its detail stands above the noise: empty sky says nothing.
        say = np.array(
            [np.log1p(power / self._floor)[self._band].mean() for power in self._spectra]
        )
        return float(np.average(correlations, weights=say**2 + 1e-9))

    def _power(self, planes: Array) -> Array:
        spectra = np.fft.fft2(planes, (self._side, self._side))
        power = np.fft.fftshift(np.sum(spectra.real**2 + spectra.imag**2, axis=0))
        return cv2.GaussianBlur(power, (0, 0), 1)

    def _pattern(self, power: Array) -> Array:
        logarithm = np.log(power)
        outline = cv2.GaussianBlur(logarithm, (0, 0), OUTLINE * self._side)
        return np.asarray((logarithm - outline)[self._band])


def level_where(scene: Scene, blur: PoseWeights, reach: float) -> int:
    """The finest level at which `blur` reaches no further than `reach` pixels."""
    now = max(blur.reach) * scene.shape[0] / blur.shape[0]
    return max(0, math.ceil(math.log(now / reach, STEP)))


def judge_for(scene: Scene, blur: PoseWeights) -> FrameJudge:
    """At a scale where the pattern of `blur` is neither too fine to resolve nor too coarse."""
    level = min(level_where(scene, blur, SIDE / 8), scene.level_of(SIDE))
    return FrameJudge(whole_crop(scene, level))
