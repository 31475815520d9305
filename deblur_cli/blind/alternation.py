"""At one scale: alternate between the latent image (Algorithm 1) and the kernel (Eq. 8)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from deblur_cli.blind.kernel_fit import KernelSystem, kernel_system
from deblur_cli.blind.latent import latent_image, salient_edges
from deblur_cli.blind.scene import Crop
from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.grid import Grid
from deblur_cli.core.kernels import pruned, recentred
from deblur_cli.core.operators.uniform import Operator, UniformBlur
from deblur_cli.core.parallel import thread_map
from deblur_cli.settings.blind import BlindSettings

# Below this many noise variances, lambda lets noise pass for edges.
LEAST_LAMBDA_PER_VARIANCE = 5.0
SMALLEST_ISLAND = 0.02
# Taps that the support may gain on each side in one round.
MARGIN = 4


@dataclass(frozen=True)
class Schedule:
    """How hard to push. Few, strong edges move a kernel far; many faint ones place it exactly."""

    # Multiples of lambda in the first round at each scale, and in the last.
    first_weight: float
    last_weight: float
    # The kernel is fitted to gradients above this many times the square root of lambda.
    edge_height: float
    # Taps under this share of the peak are dropped.
    faintest: float
    smoothness: float
    rounds: int


class Canvas:
    """A crop on its working grid. What lies outside it, or above white, is the last prediction."""

    def __init__(self, crop: Crop, kernel_shape: tuple[int, ...]) -> None:
        self.grid = Grid.around(crop.grey.shape, tuple(side + 12 for side in kernel_shape))
        self.known = self.grid.embed(~crop.clipped) > 0
        self.trust = None
        if crop.clipped.any():
            self.trust = self.grid.embed(crop.trust(2 + max(kernel_shape) / 8))
        self._padded = self.grid.pad(crop.grey)
        self._inside = self.grid.embed(np.ones_like(crop.grey)) > 0
        self._prediction: Array | None = None

    def sharpen(
        self, operator: Operator, settings: BlindSettings, edge_height: float
    ) -> tuple[Array, tuple[Array, Array], Array]:
        """The latent image, its salient edges, and the blurred picture with its gaps filled."""
        predicted = operator.forward(self._padded) if self._prediction is None else self._prediction
        np.maximum(predicted, self._padded, out=predicted, where=self._inside)
        filled = np.where(self.known, self._padded, predicted)
        latent = latent_image(operator, filled, settings)
        self._prediction = operator.forward(latent)
        return latent, salient_edges(latent, settings, edge_height), filled

    def fit(
        self, kernel: Array, settings: BlindSettings, edge_height: float
    ) -> Callable[[Terms], KernelSystem]:
        found = self.sharpen(UniformBlur(kernel, self.grid), settings, edge_height)
        return partial(kernel_system, *found, self.known, kernel, trust=self.trust)


def alternate(
    crops: list[Crop],
    kernel: Array,
    widest: int,
    schedule: Schedule,
    settings: BlindSettings,
    terms: Terms,
) -> Array:
    """Improve `kernel`. Its support follows its taps, so it finds its own size, up to `widest`."""
    canvases = [Canvas(crop, kernel.shape) for crop in crops]
    noise = crops[0].noise

    def improved(kernel: Array, weight: float) -> Array:
        kernel = recentred(kernel, MARGIN + max(kernel.shape) // 16, widest)
        now = weighted(settings, weight, kernel, noise)
        systems = thread_map(lambda c: c.fit(kernel, now, schedule.edge_height)(terms), canvases)
        smoothness = schedule.smoothness + noise**2 / now.lambda_
        solution = reduce(add, systems).solve(kernel, settings.gamma, smoothness)
        return recentred(pruned(solution, schedule.faintest, SMALLEST_ISLAND), 0, widest)

    weights = np.geomspace(schedule.first_weight, schedule.last_weight, schedule.rounds)
    return reduce(improved, weights.tolist(), kernel)


def last_fit(
    crop: Crop, kernel: Array, schedule: Schedule, settings: BlindSettings
) -> Callable[[Terms], KernelSystem]:
    """The equations of one more round, for any data terms."""
    now = weighted(settings, schedule.last_weight, kernel, crop.noise)
    return Canvas(crop, kernel.shape).fit(kernel, now, schedule.edge_height)


def weighted(settings: BlindSettings, weight: float, kernel: Array, noise: float) -> BlindSettings:
    """The settings with lambda scaled by `weight`, and suited to this kernel and noise."""
    # A wide kernel leaves less of each edge in the data, so an edge must cost less to be kept.
    passed = min(1.0, 5 * float(np.vdot(kernel, kernel))) ** 0.45
    lambda_ = max(settings.lambda_ * weight * passed, LEAST_LAMBDA_PER_VARIANCE * noise**2)
    return settings.model_copy(update={"lambda_": lambda_})
