"""Coarse to fine: grow a kernel from nothing, a few ways, and keep the one with most evidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from deblur_cli.blind.alternation import Tactic, alternate, last_fit
from deblur_cli.blind.kernel_fit import KernelSystem
from deblur_cli.blind.scene import Scene
from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.kernels import identity_kernel, pruned, recentred, rescaled
from deblur_cli.core.pyramid import STEP
from deblur_cli.settings.blind import BlindSettings

BOLD = Tactic(6, 2, edge_height=2, faintest=0.07, smoothness=0.1, rounds=8)
GENTLE = Tactic(3, 1, edge_height=1, faintest=0.1, smoothness=0.05, rounds=8)
FINE = Tactic(1.5, 1, edge_height=0.5, faintest=0.03, smoothness=0.02, rounds=5)

# Unless a size is given, a kernel may span this share of the picture's shorter side.
WIDEST_SHARE = 0.3
# A kernel this wide in its own pixels is refined no further: finer scales hold little but noise.
AMPLE_SIDE = 110


@dataclass(frozen=True)
class Guess:
    """A kernel in the pixels of one level of the pyramid."""

    kernel: Array
    level: int

    def at(self, level: int) -> Array:
        if level == self.level:
            return self.kernel
        return recentred(pruned(rescaled(self.kernel, STEP ** (self.level - level)), 0.02, 0))


def widest_kernel(scene: Scene, level: int, settings: BlindSettings) -> int:
    shorter = min(scene.shape_at(level))
    if settings.kernel_size is None:
        return min(max(7, int(WIDEST_SHARE * shorter)), shorter - 1)
    return min(max(3, round(settings.kernel_size / STEP**level)), shorter - 1)


def descend(
    scene: Scene, start: Guess, tactic: Tactic, settings: BlindSettings, terms: Terms
) -> Guess:
    """Refine `start` at its level and at each finer one that is worth it."""
    guess = start
    for level in range(start.level, -1, -1):
        kernel = guess.at(level)
        crops = scene.crops(level, max(kernel.shape), 2)
        small = sum(crop.grey.size for crop in crops) < 200**2
        now = tactic if small else replace(tactic, rounds=tactic.rounds // 2)
        widest = widest_kernel(scene, level, settings)
        guess = Guess(alternate(crops, kernel, widest, now, settings, terms), level)
        if max(guess.kernel.shape) >= AMPLE_SIDE:
            break
    return guess


def finish(scene: Scene, guess: Guess, settings: BlindSettings, terms: Terms) -> Guess:
    """Bring out the faint parts of a kernel that is about right."""
    crops = scene.crops(guess.level, max(guess.kernel.shape), 4)
    widest = widest_kernel(scene, guess.level, settings)
    return Guess(alternate(crops, guess.kernel, widest, FINE, settings, terms), guess.level)


def estimate_kernel(grey: Array, settings: BlindSettings, terms: Terms) -> Array:
    """The paper's method alone, for learning its weights: one descent, with no checks."""
    scene = Scene(grey)
    guess = descend(scene, Guess(identity_kernel(), scene.level_of(56)), BOLD, settings, terms)
    return finish(scene, guess, settings, terms).at(0)


def final_fit(
    grey: Array, kernel: Array, settings: BlindSettings
) -> Callable[[Terms], KernelSystem]:
    """The equations of one more round after `estimate_kernel`, for any data terms."""
    return last_fit(Scene(grey).crops(0, max(kernel.shape), 1)[0], kernel, FINE, settings)
