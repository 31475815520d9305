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
from deblur_cli.core.operators import UniformBlur
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.priors.sparse import strong_gradients
from deblur_cli.settings.blind import BlindSettings

# Below this many noise variances, lambda lets noise pass for edges.
NOISE_FLOOR = 5.0
SMALLEST_ISLAND = 0.02


@dataclass(frozen=True)
class Tactic:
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
    margin: int = 4
    power: float = 0.45


class _Canvas:
    """A crop on its working grid. What lies outside it, or above white, is the last prediction."""

    def __init__(self, crop: Crop, kernel: Array) -> None:
        self.grid = Grid.around(crop.grey.shape, tuple(side + 12 for side in kernel.shape))
        self._padded = self.grid.pad(crop.grey)
        self._inside = self.grid.embed(np.ones_like(crop.grey)) > 0
        self._known = self.grid.embed(~crop.clipped) > 0
        self._prediction: Array | None = None

    def fit(
        self, kernel: Array, settings: BlindSettings, edge_height: float
    ) -> Callable[[Terms], KernelSystem]:
        operator = UniformBlur(kernel, self.grid)
        guess = operator.forward(self._padded) if self._prediction is None else self._prediction
        np.maximum(guess, self._padded, out=guess, where=self._inside)
        filled = np.where(self._known, self._padded, guess)
        latent = latent_image(operator, filled, settings)
        self._prediction = operator.forward(latent)
        edges = salient_edges(latent, settings, edge_height)
        return partial(kernel_system, latent, edges, filled, self._known, kernel)


def alternate(
    crops: list[Crop],
    kernel: Array,
    widest: int,
    tactic: Tactic,
    settings: BlindSettings,
    terms: Terms,
) -> Array:
    """Improve `kernel`. Its support follows its taps, so it finds its own size, up to `widest`."""
    canvases = [_Canvas(crop, kernel) for crop in crops]
    noise = crops[0].noise

    def improved(kernel: Array, weight: float) -> Array:
        kernel = recentred(kernel, tactic.margin + max(kernel.shape) // 16, widest)
        now = _weighted(settings, weight, kernel, noise, tactic.power)
        systems = thread_map(lambda c: c.fit(kernel, now, tactic.edge_height)(terms), canvases)
        smoothness = tactic.smoothness + noise**2 / now.lambda_
        solution = reduce(add, systems).solve(kernel, settings.gamma, smoothness)
        return recentred(pruned(solution, tactic.faintest, SMALLEST_ISLAND), 0, widest)

    weights = np.geomspace(tactic.first_weight, tactic.last_weight, tactic.rounds)
    return reduce(improved, weights.tolist(), kernel)


def last_fit(
    crop: Crop, kernel: Array, tactic: Tactic, settings: BlindSettings
) -> Callable[[Terms], KernelSystem]:
    """The equations of one more round, for any data terms."""
    now = _weighted(settings, tactic.last_weight, kernel, crop.noise, tactic.power)
    return _Canvas(crop, kernel).fit(kernel, now, tactic.edge_height)


def _weighted(
    settings: BlindSettings, weight: float, kernel: Array, noise: float, power: float
) -> BlindSettings:
    # A wide kernel leaves less of each edge in the data, so an edge must cost less to be kept.
    passed = min(1.0, 5 * float(np.vdot(kernel, kernel))) ** power
    lambda_ = max(settings.lambda_ * weight * passed, NOISE_FLOOR * noise**2)
    return settings.model_copy(update={"lambda_": lambda_})
