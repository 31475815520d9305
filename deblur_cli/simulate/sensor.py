"""Noise: plain Gaussian, and that of a sensor in low light."""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.srgb import to_encoded

FULL_WELL = 8000  # electrons at white
READ_NOISE = 2.0  # electrons
# Demosaicing spreads each photosite's noise over its neighbours.
GRAIN_SIGMA = 0.5
COLOUR_CAST_STOPS = 0.15
ROWS_AT_ONCE = 256


def gaussian_noise(image: Array, sigma: float, rng: np.random.Generator) -> Array:
    noisy: Array = rng.standard_normal(image.shape, np.float32)
    noisy *= sigma
    noisy += image
    return noisy


def capture(light: Array, stops_under: float, rng: np.random.Generator) -> Array:
    """Photograph linear `light`: shot and read noise, clipping, then the sRGB curve.

    An underexposed colour shot also gets a slightly different white balance.
    """
    cast = rng.normal(0, COLOUR_CAST_STOPS, light.shape[2:]) * min(stops_under, 1)
    gain = FULL_WELL * 2.0 ** (cast - stops_under)
    shot = np.empty_like(light)
    for top in range(0, len(light), ROWS_AT_ONCE):  # Poisson samples take 8 bytes each
        expected = np.maximum(light[top : top + ROWS_AT_ONCE], 0) * gain
        noise = rng.normal(rng.poisson(expected) - expected, READ_NOISE)
        electrons = expected + cv2.GaussianBlur(noise, (3, 3), GRAIN_SIGMA)
        shot[top : top + ROWS_AT_ONCE] = to_encoded((electrons / FULL_WELL).clip(0, 1))
    return shot
