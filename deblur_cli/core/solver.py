"""The one splitting solver: min_x |Kx - b|_S^2 + sum of priors.

Each round takes every prior's proximal step, then solves a quadratic problem. With rising beta
this is half-quadratic splitting (Pan et al., Algorithm 1). It is ADMM when beta is steady and the
priors carry their dual variables from round to round.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Protocol

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.operators.uniform import Estimate, Operator, Penalty


class ProximalPrior(Protocol):
    def step(self, image: Array, beta: float) -> tuple[Array, Penalty]:
        """Take the proximal step, and return the quadratic term that stands in for the prior.

        For beta |grad x - g|^2 that is (beta * gradient_adjoint(*g), Penalty(gradient=beta)), and
        for alpha |x - u|^2 it is (alpha * u, Penalty(intensity=alpha)).
        """


class Observation(Protocol):
    """Data that cannot be fitted as they stand: unknown borders, clipped or unequal pixels."""

    def target(self, reblurred: Array) -> Array:
        """What the next quadratic step should fit."""


def rising(start: float, stop: float, factor: float = 2.0) -> Iterator[float]:
    """The schedule of half-quadratic splitting."""
    while start < stop:
        yield start
        start *= factor


def solve(
    operator: Operator,
    blurred: Array,
    priors: Sequence[ProximalPrior],
    betas: Iterable[float],
    start: Array | None = None,
    observation: Observation | None = None,
) -> Array:
    """Restore a plane of the operator's grid, in one round per beta, from `start` or `blurred`.

    A round costs two transforms, or four with an `observation`, whose targets replace `blurred`.
    """
    first = blurred if start is None else start
    estimate = Estimate(first, lambda: operator.forward(first))
    x_update = operator.x_update(blurred)
    for round_, beta in enumerate(betas):
        right_sides, penalties = zip(*(p.step(estimate.image, beta) for p in priors), strict=True)
        if observation is not None and (round_ or start is not None):
            x_update = operator.x_update(observation.target(estimate.reblurred))
        penalty = Penalty(*map(sum, zip(*penalties, strict=True)))
        estimate = x_update(estimate, reduce(np.add, right_sides), penalty)
    return estimate.image
