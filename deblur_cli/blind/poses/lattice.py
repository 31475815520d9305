"""Pose weights on a 3-D lattice whose steps each move the picture by about a pixel."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from deblur_cli.blind.alternation import SMALLEST_ISLAND
from deblur_cli.core.arrays import Array
from deblur_cli.core.poses import PoseWeights

# One step of roll is a pixel at this share of the way from the centre to a corner.
ROLL_RADIUS = 0.7
# A camera's path is a thin curve. The cap bounds the time that a wrong, swollen one can take.
MOST_POSES = 600
STRAY_WEIGHT = 0.004


def lattice_steps(shape: tuple[int, ...]) -> Array:
    return np.array([1, 1, 2 / (ROLL_RADIUS * np.hypot(shape[0], shape[1]))])


@dataclass(frozen=True)
class Lattice:
    """`density` is indexed by right, down and roll, with the identity pose at its middle."""

    density: Array
    template: PoseWeights

    @classmethod
    def of(cls, blur: PoseWeights) -> Lattice:
        """Share each pose's weight among the eight nodes around it."""
        position = blur.poses / lattice_steps(blur.shape)
        reach = np.ceil(np.abs(position).max(axis=0)).astype(int) + 2
        corner = np.floor(position + reach + 1e-6).astype(int)
        beyond = np.maximum(position + reach - corner, 0)
        density = np.zeros(2 * reach + 1)
        for offset in product((0, 1), repeat=3):
            share = np.where(offset, beyond, 1 - beyond).prod(axis=1)
            np.add.at(density, tuple((corner + offset).T), share * blur.weights)
        return cls(density * (density > 1e-7), blur)

    def poses(self, chosen: Array) -> PoseWeights:
        nodes = np.argwhere(chosen) - np.array(self.density.shape) // 2
        weights = self.density[chosen]
        poses = nodes * lattice_steps(self.template.shape)
        return replace(self.template, poses=poses, weights=weights / weights.sum())


def with_neighbours(blur: PoseWeights, most_steps: int) -> PoseWeights:
    """Move onto the lattice, and add the next nodes with no weight: a fit's candidates.

    None lies more than `most_steps` from the identity pose along any axis.
    """
    limit = most_steps * lattice_steps(blur.shape)
    lattice = Lattice.of(replace(blur, poses=np.clip(blur.poses, -limit, limit)))
    near = ndimage.maximum_filter(lattice.density > 0, 3)
    for axis, length in enumerate(near.shape):
        np.moveaxis(near, axis, 0)[np.abs(np.arange(length) - length // 2) > most_steps] = False
    return lattice.poses(near)


def pruned_poses(blur: PoseWeights, faintest: float) -> PoseWeights:
    """Drop poses under `faintest` of the peak, then small islands."""
    lattice = Lattice.of(blur)
    used = lattice.density > 0
    # Judging a pose with its neighbours keeps faint trails whole, and drops lone specks.
    local = ndimage.gaussian_filter(lattice.density, 0.7, mode="constant", truncate=2)
    strongest = np.sort(local[used])[-MOST_POSES:]
    kept = local >= max(faintest * strongest[-1], strongest[0])
    islands, _ = ndimage.label(kept, np.ones((3, 3, 3)))
    mass = np.bincount(islands.ravel(), (lattice.density * kept).ravel())
    return lattice.poses((mass >= min(SMALLEST_ISLAND, mass.max()))[islands] & used)


def without_strays(blur: PoseWeights) -> PoseWeights:
    """Drop the outermost poses: they weigh next to nothing, but widen every tile's margin."""
    distance = np.linalg.norm(blur.poses / lattice_steps(blur.shape), axis=1)
    kept = distance <= np.quantile(
        distance, 1 - STRAY_WEIGHT, weights=blur.weights, method="inverted_cdf"
    )
    return replace(
        blur, poses=blur.poses[kept], weights=blur.weights[kept] / blur.weights[kept].sum()
    )


def enlarged(blur: PoseWeights, shape: tuple[int, ...]) -> PoseWeights:
    """For a larger picture. Each pose is spread over its lattice step, or kernels would be dots."""
    factor = shape[0] / blur.shape[0]
    count = int(np.ceil(factor - 0.1))
    along = ((np.arange(count) + 0.5) / count - 0.5) * factor
    offsets = np.array(list(product(along, along, [0])))
    blur = blur.scaled(shape)
    poses = (blur.poses[:, None] + offsets).reshape(-1, 3)
    return replace(blur, poses=poses, weights=np.repeat(blur.weights / count**2, count**2))
