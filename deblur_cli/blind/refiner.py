"""The kernel refiner: one network finds the sharp edges, another cleans the kernel they imply."""

from dataclasses import dataclass

import numpy as np

from deblur_cli.blind.scene import Crop
from deblur_cli.core.arrays import Array
from deblur_cli.core.fourier import (
    fast_size,
    fft,
    kernel_spectrum,
    power,
    product,
    spectrum_kernel,
)
from deblur_cli.core.grid import Grid, gradient
from deblur_cli.core.kernels import normalised, pruned, recentred
from deblur_cli.core.operators.uniform import Operator, Penalty, UniformBlur
from deblur_cli.core.parallel import thread_map
from deblur_cli.networks.constants import (
    CONTRAST,
    FILL_ROUNDS,
    IMAGE_PENALTIES,
    KERNEL_PENALTIES,
)
from deblur_cli.networks.runtime import run_network

FAINTEST = 0.003
SMALLEST_ISLAND = 0.002
# The cleaner sees a square at least this wide, with at least this much room around the kernel.
LEAST_SIDE = 39
ROOM = 16


@dataclass(frozen=True)
class View:
    """A grey picture on its working grid, as the edge finder takes it."""

    grid: Grid
    blurred: Array
    seen: Array
    usable: Array

    @classmethod
    def of(cls, grey: Array, gap: int, clipped: Array) -> View:
        """`gap` is the room between opposite edges: a little more than the kernel's width."""
        shape = [2 * fast_size(-(-(length + gap) // 2)) for length in grey.shape]
        grid = Grid.centred(grey.shape, *shape)
        scaled = (grey - grey.mean()) * (CONTRAST / (grey.std() + 0.01))
        seen = grid.embed(np.ones(grey.shape, np.float32))
        usable = seen - grid.embed(clipped) / 2
        return cls(grid, grid.extend(scaled), seen, usable)


def find_edges(view: View, operator: Operator) -> tuple[Array, Array]:
    """Sharp edges and a residual, across and down: edges * (change of kernel) = residual."""
    weak, strong = (Penalty(gradient=penalty) for penalty in IMAGE_PENALTIES)
    filled = view.blurred
    for _ in range(FILL_ROUNDS):
        filled = np.where(view.seen, filled, operator.forward(operator.wiener(filled, strong)))
    planes = filled, *operator.wieners(filled, (weak, strong)), view.usable
    named = zip(("blurred", "weak", "strong", "usable"), planes, strict=True)
    latent, edges, trust = run_network("edges", **{name: plane[None] for name, plane in named})
    residual = np.array(gradient(filled - operator.forward(latent[0]))) * trust
    return edges, residual


def refine(crops: list[Crop], kernel: Array, widest: int, rounds: int) -> Array:
    """Improve `kernel` on crops that share it. Like `alternate`, it finds its own size."""
    views = [View.of(crop.grey, max(kernel.shape) + 8, crop.clipped) for crop in crops]
    for _ in range(rounds):
        kernel = tidied(refine_once(views, kernel), widest)
    return kernel


def tidied(kernel: Array, widest: int) -> Array:
    return recentred(pruned(kernel, FAINTEST, SMALLEST_ISLAND), 0, widest)


def refine_once(views: list[View], kernel: Array) -> Array:
    """One pass of both networks."""
    fits = thread_map(lambda view: find_edges(view, UniformBlur(kernel, view.grid)), views)
    return corrected(kernel, list(fits))


def corrected(
    kernel: Array, fits: list[tuple[Array, Array]], least_energy: float = 0.0, room: int = ROOM
) -> Array:
    """By periodic results of `find_edges`, as a square with `room` for the kernel to grow.

    Edges of far less than `least_energy` leave it nearly as it is.
    """
    side = max(LEAST_SIDE, (max(kernel.shape) + room) // 8 * 8 + 7)
    wide = (2 * side + 1, 2 * side + 1)
    cross, auto = np.zeros(wide, np.float32), np.zeros((side, side), np.float32)
    for edges, residual in fits:
        spectra = fft(edges)
        cross += spectrum_kernel(product(fft(residual), spectra, True).sum(0), wide)
        auto += spectrum_kernel(product(spectra, spectra, True).sum(0), auto.shape)
    square = np.pad(kernel, [((side - length) // 2,) * 2 for length in kernel.shape])
    stacks = {"kernel": square[None], "changes": _corrections(auto, cross, least_energy)}
    even = {name: np.pad(stack, ((0, 0), (0, 1), (0, 1))) for name, stack in stacks.items()}
    return normalised(run_network("kernel", **even)[0][0, :-1, :-1])


def _corrections(auto: Array, cross: Array, least_energy: float) -> Array:
    """Ridge solutions of the least-squares fit, taking its Toeplitz matrix as circulant."""
    side = len(auto)
    shape = (2 * side + 2, 2 * side + 2)
    taper = 1 - np.abs(np.arange(side) - side // 2) / (side // 2 + 1)
    fade = np.clip(2 - np.abs(np.arange(-side, side + 1)) * (2 / side), 0, 1)
    normal = np.sqrt(power(kernel_spectrum(auto * np.outer(taper, taper), shape)))
    right_side = kernel_spectrum(cross * np.outer(fade, fade), shape)
    energy = auto[side // 2, side // 2] + least_energy + 1e-6
    solutions = (right_side / (normal + penalty * energy) for penalty in KERNEL_PENALTIES)
    return np.array([spectrum_kernel(solution, auto.shape) for solution in solutions])
