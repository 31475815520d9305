"""Fitting one model of `deblur_cli.networks.calibration` to rows of examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from deblur_cli.core.arrays import Array
from deblur_cli.networks.calibration import FARTHEST, Features

# Members start from other weights, and their mean is one wider layer.
MEMBERS = 5
STEPS = 300
# Errors in the differences between one shot's candidates count this much more than their level.
RANKING_WEIGHT = 5.0
# Larger errors count in proportion rather than squared.
HUBER_KNEE = 0.5


@dataclass(frozen=True)
class Row:
    """Rows of one `shot` compete with each other."""

    features: Features
    target: float
    shot: int
    weight: float = 1.0


def fit(rows: Sequence[Row], is_odds: bool, width: int, decay: float, seed: int) -> dict[str, Any]:
    """Log odds of a true target, or else its value. `decay` pulls the weights towards zero."""
    names = list(rows[0].features)
    values = np.array([[row.features[name] for name in names] for row in rows], float)
    mean, deviation = values.mean(axis=0), values.std(axis=0) + 1e-6
    x = ((values - mean) / deviation).clip(-FARTHEST, FARTHEST)
    target, weight = np.array([(row.target, row.weight) for row in rows], float).T
    _, shot, counts = np.unique([row.shot for row in rows], False, True, True)
    weight /= weight.mean() * counts[shot]

    def loss_and_slope(output: Array) -> tuple[float, Array]:
        if is_odds:
            losses = np.logaddexp(0, output) - target * output
            return float(weight @ losses), weight * (expit(output) - target)
        error = output - target
        within = error - (np.bincount(shot, error) / counts)[shot]
        level, rank = np.hypot(error, HUBER_KNEE), np.hypot(within, HUBER_KNEE / 2)
        pull = RANKING_WEIGHT * within / rank
        slope = error / level + pull - (np.bincount(shot, pull) / counts)[shot]
        return float(weight @ (level + RANKING_WEIGHT * rank)), weight * slope

    inputs = np.column_stack([x, np.ones(len(x))])
    size = inputs.shape[1]

    def unpacked(flat: Array) -> tuple[Array, Array, Array]:
        return flat[:size], flat[size : size + width], flat[size + width :].reshape(size, width)

    def objective(flat: Array) -> tuple[float, Array]:
        linear, outputs, hidden = unpacked(flat)
        units = np.tanh(inputs @ hidden)
        loss, slope = loss_and_slope(inputs @ linear + units @ outputs)
        inner = inputs.T @ (np.outer(slope, outputs) * (1 - units**2))
        gradient = np.concatenate([inputs.T @ slope, units.T @ slope, inner.ravel()])
        return loss + decay / 2 * float(flat @ flat), gradient + decay * flat

    starts = np.random.default_rng(seed).normal(0, 0.2, (MEMBERS, size + width + size * width))
    found = (
        minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS}).x
        for start in starts
    )
    linears, outputs, hiddens = zip(*map(unpacked, found), strict=True)
    linear, hidden = np.mean(linears, axis=0), np.hstack(hiddens)
    arrays = {
        "mean": mean,
        "deviation": deviation,
        "linear": linear[:-1],
        "bias": linear[-1],
        "hidden": hidden[:-1],
        "hidden_bias": hidden[-1],
        "output": np.concatenate(outputs) / MEMBERS,
    }
    return {"features": names} | {key: np.round(a, 6).tolist() for key, a in arrays.items()}
