"""The sRGB tone curve, continued past both ends so that no value is clipped."""

from typing import Literal

import cv2
import numpy as np

from deblur_cli.core.arrays import Array

# The values on which a blur acted: linear light, as in a camera, or the stored ones.
Tone = Literal["linear", "encoded"]
TONES: tuple[Tone, Tone] = ("linear", "encoded")

TOE_SLOPE = 12.92
TOE_END = 0.04045


def to_linear(encoded: Array) -> Array:
    light = _power((np.maximum(encoded, TOE_END) + 0.055) / 1.055, 2.4)
    light += np.minimum(encoded - TOE_END, 0) / TOE_SLOPE
    return light


def encoding_slope(light: Array) -> Array:
    """Of `to_encoded`, with its toe rounded."""
    slope: Array = 0.44 * _power(np.maximum(light, 0) + 0.004, -0.58)
    return slope


def to_encoded(light: Array) -> Array:
    knee = TOE_END / TOE_SLOPE
    curved = _power(np.maximum(light, knee), 1 / 2.4)
    encoded: Array = 1.055 * curved - 0.055 + np.minimum(light - knee, 0) * TOE_SLOPE
    return encoded


def _power(base: Array, exponent: float) -> Array:
    """Without AVX-512, OpenCV's is four times as fast as NumPy's."""
    return cv2.pow(np.reshape(base, (1, -1)), exponent).reshape(np.shape(base))
