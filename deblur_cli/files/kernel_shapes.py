"""Kernels described in words: motion:LENGTH,ANGLE, disk:RADIUS and gaussian:SIGMA."""

import math
import re

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.poses import PoseWeights
from deblur_cli.errors import SettingsError

FORMS = {"motion": "motion:LENGTH,ANGLE", "disk": "disk:RADIUS", "gaussian": "gaussian:SIGMA"}
MAX_SIDE = 2001
SAMPLES_PER_PIXEL = 16


def is_description(text: str) -> bool:
    return re.match(r"[a-zA-Z]{2,}:", text) is not None  # one letter would be a Windows drive


def described_kernel(text: str) -> Array:
    shape, _, numbers = text.lower().partition(":")
    if shape not in FORMS:
        raise SettingsError(f"{text}: no such file, nor one of {', '.join(FORMS.values())}")
    try:
        values = [float(number) for number in numbers.split(",")]
    except ValueError:
        values = []
    if len(values) != FORMS[shape].count(",") + 1 or not np.isfinite(values).all():
        raise SettingsError(f"{text}: expected {FORMS[shape]}, with numbers")
    size = values[0]
    side = {"motion": size, "disk": 2 * size, "gaussian": 8 * size}[shape]
    if size < 0.01 or side > MAX_SIDE:
        raise SettingsError(
            f"{text}: the size must be positive, and span at most {MAX_SIDE} pixels"
        )
    if shape == "motion":
        kernel = _line(size, math.radians(values[1]))
    else:
        kernel = _disk(size) if shape == "disk" else _gaussian(size)
    rows, columns = (np.flatnonzero(kernel.max(axis) > 1e-9) for axis in (1, 0))
    kernel = kernel[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return np.asarray(kernel / kernel.sum(), np.float32)


def _line(length: float, angle: float) -> Array:
    """Anticlockwise from the horizontal. A level line of odd length has that many equal taps."""
    reach = max(length - 1, 0) / 2
    along = np.linspace(-reach, reach, math.ceil(length))
    poses = np.outer(along, (math.cos(angle), -math.sin(angle), 0))
    return PoseWeights(poses, np.ones(along.size), (1, 1)).local_kernel(0, 0)


def _disk(radius: float) -> Array:
    """Each tap is the share of its pixel that the disk covers, summed over thin strips."""
    taps = np.arange(-math.ceil(radius), math.ceil(radius) + 1)
    kernel = np.zeros((taps.size, taps.size))
    for strip in (np.arange(SAMPLES_PER_PIXEL) + 0.5) / SAMPLES_PER_PIXEL - 0.5:
        half = np.sqrt(np.maximum(max(radius, 0.5) ** 2 - (taps[:, None] + strip) ** 2, 0))
        kernel += np.maximum(np.minimum(taps + 0.5, half) - np.maximum(taps - 0.5, -half), 0)
    return kernel + kernel.T


def _gaussian(sigma: float) -> Array:
    reach = math.ceil(4 * sigma)
    profile = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.outer(profile, profile)
