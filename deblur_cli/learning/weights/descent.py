"""Learning the six weights of a stage by projected gradient descent (Pan et al., Algorithm 2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import INTENSITY_ONLY, Terms
from deblur_cli.settings.learning import LearningSettings

# The paper starts from the intensity term. The loss has several basins, so two more are tried.
STARTS: tuple[Terms, ...] = (INTENSITY_ONLY, (1 / 6,) * 6, (0.0, *(1 / 5,) * 5))
# Pictures hold far more energy than their derivatives, so a little intensity weight does a lot.
# It moves in proportion to its size, and by this much from zero.
LEAST_INTENSITY_SCALE = 0.002


@dataclass(frozen=True)
class Iterate:
    """Weights, and the means over the examples there. A list of these is the whole state."""

    terms: Terms
    gradient: Terms
    loss: float
    held_back_loss: float | None


def onto_simplex(point: Array) -> Array:
    """Clip, then rescale to a sum of 1. Only the weights' proportions matter to either loss."""
    clipped: Array = np.maximum(point, 0)
    return clipped / float(clipped.sum())


def _direction(at: Iterate) -> Array:
    """Steepest descent, of length 1 in units of each weight's scale, among those free to move."""
    scale = np.array([max(at.terms[0], LEAST_INTENSITY_SCALE), 1, 1, 1, 1, 1])
    downhill = -scale * at.gradient
    downhill[(np.array(at.terms) == 0) & (downhill < 0)] = 0
    direction: Array = scale * downhill / (np.linalg.norm(downhill) or 1)
    return direction


def next_terms(history: Sequence[Iterate], rate: float) -> Terms:
    """Each start, then a step from the best weights so far, halved after each one that failed.

    A fixed rate times the gradient would suit only one stage, contrast and number of pictures.
    """
    if len(history) < len(STARTS):
        return STARTS[len(history)]
    steps = range(len(STARTS), len(history))
    failures = sum(history[i].loss >= best(history[:i]).loss for i in steps)
    origin = best(history)
    return tuple(onto_simplex(origin.terms + rate / 2**failures * _direction(origin)).tolist())


def held_back_count(examples: int, settings: LearningSettings) -> int:
    return min(round(settings.held_back * examples), examples - 1)


def summarise(
    terms: Terms, results: Sequence[tuple[float, Array]], settings: LearningSettings
) -> Iterate:
    """Average the examples' losses and gradients, keeping the held-back ones apart."""
    order = np.random.default_rng(settings.seed).permutation(len(results))
    held_back, training = np.split(order, [held_back_count(len(results), settings)])
    losses, gradients = map(np.array, zip(*results, strict=True))
    gradient = tuple(gradients[training].mean(axis=0).tolist())
    checked = float(losses[held_back].mean()) if held_back.size else None
    return Iterate(terms, gradient, float(losses[training].mean()), checked)


def best(history: Sequence[Iterate]) -> Iterate:
    """By the training loss, which alone steers the descent."""
    return min(history, key=lambda iterate: iterate.loss)


def chosen(history: Sequence[Iterate]) -> Iterate:
    """The weights to keep: the best on the held-back examples, if there are any."""
    return min(history, key=lambda iterate: (iterate.held_back_loss or 0, iterate.loss))
