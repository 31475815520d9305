"""A shot's camera poses, fitted to a latent image that is already sharp."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deblur_cli.blind.kernel_fit import kernel_between, without_finest
from deblur_cli.blind.poses.fit import Cell, cut_cells, fit_poses
from deblur_cli.blind.poses.lattice import pruned_poses, with_neighbours
from deblur_cli.burst.member import Observation
from deblur_cli.core.arrays import Array
from deblur_cli.core.filling import softened
from deblur_cli.core.grid import gradient
from deblur_cli.core.kernels import pruned
from deblur_cli.core.operators.varying import WindowBlur
from deblur_cli.core.poses import AMPLE_REACH, PoseWeights

CELL_SIDE = 48
RIDGE = 0.3
FAINTEST = 0.02


class Sample(NamedTuple):
    """The grey `latent` image in the window of `seen`, and where the two can be compared."""

    latent: Array
    seen: Observation
    trust: Array

    @property
    def weight(self) -> Array:
        """Or the brightest places would decide alone."""
        return np.asarray(self.trust * self.seen.usable * softened(self.seen.slope, 6))


def first_poses(sample: Sample, reach: int, rounds: int) -> PoseWeights:
    """Grown from one kernel for the frame, of at most this `reach`."""
    reach = min(reach, min(sample.latent.shape) // 4)
    kernel = kernel_between(sample.latent, sample.seen.grey, sample.weight, reach)
    start = PoseWeights.from_kernel(pruned(kernel, 0.08, 0.05), sample.latent.shape)
    return fitted_poses(start, [sample], rounds)


def fitted_poses(blur: PoseWeights, samples: Sequence[Sample], rounds: int) -> PoseWeights:
    """They are not centred: their mean is what is left of the change of view."""
    weights = [sample.weight for sample in samples]
    edges = [_edges(s.latent) * weight for s, weight in zip(samples, weights, strict=True)]
    for _ in range(rounds):
        candidates, cells = with_neighbours(blur, AMPLE_REACH), list[Cell]()
        for (latent, seen, _), sharp, weight in zip(samples, edges, weights, strict=True):
            residual = _edges(seen.grey - WindowBlur(blur, seen.window).forward(latent)) * weight
            corner = (seen.window[0].start, seen.window[1].start)
            side = min(CELL_SIDE, -(-min(blur.shape) // 4))
            cells += cut_cells(sharp, residual, corner, side, candidates.reach)
        blur = pruned_poses(fit_poses(candidates, cells, RIDGE, pooled=True), FAINTEST)
    return blur


def _edges(plane: Array) -> Array:
    across, down = gradient(without_finest(plane))
    across[:, -1] = down[-1] = 0
    return np.array([across, down])
