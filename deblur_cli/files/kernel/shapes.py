"""Kernels described in words: motion:LENGTH,ANGLE, disk:RADIUS and gaussian:SIGMA."""

import math
import re

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.kernels import disk_kernel, line_kernel, normalised
from deblur_cli.errors import SettingsError

FORMS = {"motion": "motion:LENGTH,ANGLE", "disk": "disk:RADIUS", "gaussian": "gaussian:SIGMA"}
MAX_SIDE = 2001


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
        kernel = line_kernel(size, math.radians(values[1]))
    else:
        kernel = disk_kernel(size) if shape == "disk" else _gaussian(size)
    rows, columns = (np.flatnonzero(kernel.max(axis) > 1e-9) for axis in (1, 0))
    kernel = kernel[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return normalised(kernel)


def _gaussian(sigma: float) -> Array:
    reach = math.ceil(4 * sigma)
    profile = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return normalised(np.outer(profile, profile))
