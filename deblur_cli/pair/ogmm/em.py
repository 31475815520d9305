"""Patch EM (Gu et al., Eqs. 1 to 9), compiled.

Arrays end in an axis of LANES patches, so that every innermost loop is a vector instruction.
`channels` is a tuple because its length is then a constant, and the loops over it unroll.
"""

import math
from typing import NamedTuple

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.compiled import compiled

LANES = 64
PEAK = np.float32(255)  # the paper's constants assume 8-bit intensities
STEP = np.float32(0.1)
# Eq. 9 drives a variance to zero when a component claims a single sample.
MIN_VARIANCE = np.float32(4)
# A component that claims less than this stays as it is, in place of dividing 0 by 0.
MIN_MASS = np.float32(1e-6)
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
# Above log(2^-126): slow subnormal numbers must not arise from products with the result.
MAX_DECAY = np.float32(50)
LOG2_E = np.float32(math.log2(math.e))
EXP2_FIT = tuple(
    np.float32(c) for c in (0.69315136, 0.24016415, 0.05580045, 0.00901669, 0.00186718)
)

Channels = tuple[int, ...]


class Model(NamedTuple):
    """The settings, in the form that the loops use."""

    s1: int
    s2: int
    em_rounds: int
    descent_steps: int
    variance: np.float32
    component_prior: np.float32  # (1 - omega) / M / (2 pi)^(d/2)
    outlier_density: np.float32  # omega / 256^d
    data_step: np.float32  # alpha lambda
    smooth_step: np.float32  # alpha mu exp(-1 / 2 sigma_d^2)
    range_decay: np.float32  # 1 / 2 sigma_l^2


@compiled
def _decay(value: np.float32) -> np.float32:
    """exp(-value) to 2e-7 by a polynomial, since calls to `exp` do not vectorise."""
    power = -min(value, MAX_DECAY) * LOG2_E
    whole = np.floor(power)
    f = power - whole
    a, b, c, d, e = EXP2_FIT
    two_to_whole = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    result: np.float32 = (ONE + f * (a + f * (b + f * (c + f * (d + f * e))))) * two_to_whole
    return result


@compiled
def _gather(image: Array, rows: Array, columns: Array, side: int, patches: Array) -> None:
    """Copy the patches centred at (rows, columns) into lanes, repeating the frame's edge."""
    height, width, depth = image.shape
    for lane in range(rows.size):
        for i in range(side):
            row = min(max(rows[lane] + i - side // 2, 0), height - 1)
            for j in range(side):
                column = min(max(columns[lane] + j - side // 2, 0), width - 1)
                for c in range(depth):
                    patches[i * side + j, c, lane] = image[row, column, c] * PEAK


@compiled
def _expect(
    x: Array, variance: Array, y: Array, model: Model, channels: Channels
) -> tuple[Array, Array, Array, Array]:
    """The E-step. Returns p(y_k), and the posterior sums of 1, y - x and |y - x|^2."""
    components, depth = len(x), len(channels)
    evidence = np.full((len(y), LANES), model.outlier_density, np.float32)
    mass = np.full((components, LANES), MIN_MASS, np.float32)
    pull = np.zeros((components, depth, LANES), np.float32)
    spread = variance * np.float32(depth * MIN_MASS)
    rate = HALF / variance
    height = model.component_prior / np.sqrt(variance)
    if depth == 3:
        height /= variance
    distance = np.empty((components, LANES), np.float32)
    joint = np.empty((components, LANES), np.float32)
    for k in range(len(y)):
        for m in range(components):
            for lane in range(LANES):
                squared = ZERO
                for c in range(depth):
                    squared += (y[k, c, lane] - x[m, c, lane]) ** 2
                distance[m, lane] = squared
                joint[m, lane] = height[m, lane] * _decay(squared * rate[m, lane])
                evidence[k, lane] += joint[m, lane]
        for m in range(components):
            for lane in range(LANES):
                posterior = joint[m, lane] / evidence[k, lane]
                joint[m, lane] = posterior
                mass[m, lane] += posterior
                spread[m, lane] += posterior * distance[m, lane]
            for c in range(depth):
                for lane in range(LANES):
                    pull[m, c, lane] += joint[m, lane] * (y[k, c, lane] - x[m, c, lane])
    return evidence, mass, pull, spread


@compiled
def _descend(x: Array, target: Array, model: Model, channels: Channels) -> None:
    """Eq. 8: move each centroid towards its target and towards its four neighbours."""
    side, depth = model.s1, len(channels)
    moved = np.empty((len(x), depth, LANES), np.float32)
    weight = np.empty(LANES, np.float32)
    for _ in range(model.descent_steps):
        for m in range(len(x)):
            for c in range(depth):
                for lane in range(LANES):
                    moved[m, c, lane] = model.data_step * (target[m, c, lane] - x[m, c, lane])
        for m in range(len(x)):
            for n in (m + 1 if (m + 1) % side else len(x), m + side):
                if n >= len(x):
                    continue
                for lane in range(LANES):
                    squared = ZERO
                    for c in range(depth):
                        squared += (x[m, c, lane] - x[n, c, lane]) ** 2
                    weight[lane] = model.smooth_step * _decay(squared * model.range_decay)
                for c in range(depth):
                    for lane in range(LANES):
                        flux = weight[lane] * (x[m, c, lane] - x[n, c, lane])
                        moved[m, c, lane] -= flux
                        moved[n, c, lane] += flux
        for m in range(len(x)):
            for c in range(depth):
                for lane in range(LANES):
                    x[m, c, lane] += moved[m, c, lane]


@compiled
def _maximise(
    x: Array,
    variance: Array,
    sums: tuple[Array, Array, Array],
    model: Model,
    channels: Channels,
) -> None:
    """The M-step, in place: Eq. 8, then Eq. 9 from the E-step's sums."""
    mass, pull, spread = sums
    depth = len(channels)
    start, target = x.copy(), np.empty_like(x)
    for m in range(len(x)):
        for c in range(depth):
            for lane in range(LANES):
                target[m, c, lane] = x[m, c, lane] + pull[m, c, lane] / mass[m, lane]
    _descend(x, target, model, channels)
    for m in range(len(x)):
        for lane in range(LANES):
            total = spread[m, lane]
            for c in range(depth):
                shift = x[m, c, lane] - start[m, c, lane]
                total += shift * (shift * mass[m, lane] - np.float32(2) * pull[m, c, lane])
            variance[m, lane] = max(total / (np.float32(depth) * mass[m, lane]), MIN_VARIANCE)


@compiled
def _scatter(patches: Array, rows: Array, columns: Array, side: int, sums: Array) -> None:
    """Add patches to `sums`, whose last channel counts them (Eq. 10)."""
    height, width = sums.shape[:2]
    depth = patches.shape[1]
    for lane in range(rows.size):
        for i in range(side):
            for j in range(side):
                row, column = rows[lane] + i - side // 2, columns[lane] + j - side // 2
                if 0 <= row < height and 0 <= column < width:
                    for c in range(depth):
                        sums[row, column, c] += patches[i * side + j, c, lane] / PEAK
                    sums[row, column, depth] += ONE


@compiled
def fit_patches(
    band: Array, guide: Array, matches: Array, model: Model, channels: Channels, energy: Array
) -> Array:
    """Fit each patch of `band` to its match in `guide`; both are (H, W, d).

    The rows of `matches` are the patches' row and column in `band`, then in `guide`. Returns
    (H, W, d + 1): the sum of the fitted patches and their count. Unless `energy` is empty,
    Eq. 2 is added to it, before each EM round and after the last.
    """
    depth = len(channels)
    sums = np.zeros((band.shape[0], band.shape[1], depth + 1), np.float32)
    x = np.zeros((model.s1**2, depth, LANES), np.float32)
    y = np.zeros((model.s2**2, depth, LANES), np.float32)
    for first in range(0, matches.shape[1], LANES):
        chunk = matches[:, first : first + LANES]
        _gather(band, chunk[0], chunk[1], model.s1, x)
        _gather(guide, chunk[2], chunk[3], model.s2, y)
        variance = np.full((len(x), LANES), model.variance, np.float32)
        for done in range(max(model.em_rounds, energy.size)):
            evidence, mass, pull, spread = _expect(x, variance, y, model, channels)
            if energy.size:
                for k in range(len(y)):
                    for lane in range(chunk.shape[1]):
                        energy[done] -= math.log(evidence[k, lane])
            if done < model.em_rounds:
                _maximise(x, variance, (mass, pull, spread), model, channels)
        _scatter(x, chunk[0], chunk[1], model.s1, sums)
    return sums
