"""Camera shake from random 3D trajectories."""

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.poses import PoseWeights

STEPS = 400
# The turning rate forgets itself over about this share of the exposure.
MEMORY = (0.05, 0.4)
TREMOR_CYCLES = (0.5, 2.5)


def trajectory(rng: np.random.Generator) -> Array:
    """(STEPS, 3) yaw, pitch and roll about their mean, in arbitrary units: drift plus tremor."""
    time = np.linspace(0, 1, STEPS)[:, None]
    inertia = np.exp(-np.abs(time - time.T) / rng.uniform(*MEMORY))
    drift = inertia @ rng.standard_normal((STEPS, 3))
    phase = rng.uniform(*TREMOR_CYCLES, 3) * time + rng.random(3)
    tremor = rng.uniform(0, 1.5, 3) * np.sin(2 * np.pi * phase)
    path = np.cumsum(drift / np.sqrt(np.mean(drift**2)) + tremor, axis=0)
    centred: Array = path - path.mean(axis=0)
    return centred


def shake_poses(
    rng: np.random.Generator, shape: tuple[int, ...], extent: float, roll_degrees: float
) -> PoseWeights:
    """Shake that spans `extent` pixels at the picture's centre, and `roll_degrees` of roll."""
    path = trajectory(rng)
    spans = np.ptp(path, axis=0)
    shift = extent / spans[:2].max()
    poses = path * (shift, shift, np.radians(roll_degrees) / spans[2])
    return PoseWeights(poses, np.full(STEPS, 1 / STEPS), (shape[0], shape[1]))


def shake_kernel(rng: np.random.Generator, size: int) -> Array:
    """The blur at the optical axis, scaled to fill an odd `size`, centred on its centre of mass."""
    reach = size // 2
    path = trajectory(rng)
    path *= max(reach - 0.5, 0) / np.abs(path[:, :2]).max()
    poses = PoseWeights(path, np.full(STEPS, 1 / STEPS), (1, 1))
    return poses.local_kernel(0, 0, (reach, reach))
