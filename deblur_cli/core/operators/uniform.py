"""Blur operators on one plane of a working grid, and the uniform one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import INTENSITY_ONLY, Terms, data_spectrum
from deblur_cli.core.fourier import (
    Shape,
    difference_power,
    fft,
    ifft,
    kernel_spectrum,
    power,
    product,
)
from deblur_cli.core.grid import Grid

# Derivative terms say nothing about the mean. This weight on it pins it to the blurred one's.
MEAN_WEIGHT = 1e-3
# The least intensity penalty in a corrective step, relative to the gradient penalty.
ANCHOR = 0.05
# And in absolute terms: a weaker one magnifies the filter's error more than it mends the image.
LEAST_ANCHOR = 0.012


class Penalty(NamedTuple):
    """The quadratic form gradient * |grad x|^2 + intensity * |x|^2."""

    gradient: float = 0.0
    intensity: float = 0.0

    def spectrum(self, shape: Shape) -> Array:
        across, down = difference_power(shape)
        total = across + down
        total *= float(self.gradient)
        total += float(self.intensity)
        return total


@dataclass
class Estimate:
    """A latent image, and its blurred version, computed only if someone asks."""

    image: Array
    blur: Callable[[], Array]

    @cached_property
    def reblurred(self) -> Array:
        return self.blur()


# Solves (K'SK + P) x = K'Sb + p, given the last estimate, and the priors' p and penalty P.
XUpdate = Callable[[Estimate, Array, Penalty], Estimate]


class Operator(Protocol):
    """A blur K, with the data terms S in which its residual is measured."""

    grid: Grid

    def forward(self, plane: Array) -> Array: ...

    def adjoint(self, plane: Array) -> Array: ...

    def wieners(self, residual: Array, penalties: Sequence[Penalty]) -> list[Array]:
        """(K'SK + P)^-1 K'S residual for each P, from one transform. Two filters are kept."""

    def wiener(self, residual: Array, penalty: Penalty) -> Array:
        return self.wieners(residual, [penalty])[0]

    def x_update(self, blurred: Array) -> XUpdate:
        """The solver's quadratic step towards `blurred`."""


def corrective_x_update(operator: Operator, blurred: Array) -> XUpdate:
    """For operators whose Wiener filter is close to exact, not exact."""

    def step(last: Estimate, right_side: Array, penalty: Penalty) -> Estimate:
        # Start from the priors' own minimum, so that the filter inverts only a small residual.
        # Gradients alone let that minimum drift, so it is also tied to the last estimate.
        tie = max(0.0, max(ANCHOR * penalty.gradient, LEAST_ANCHOR) - penalty.intensity)
        penalty = Penalty(penalty.gradient, penalty.intensity + tie)
        image = ifft(fft(right_side + tie * last.image) / penalty.spectrum(operator.grid.shape))
        image += operator.wiener(blurred - operator.forward(image), penalty)
        return Estimate(image, lambda: operator.forward(image))

    return step


class RecentFilters(dict[Penalty, Array]):
    """Keeps the last two, for callers that take turns between a weak and a strong penalty."""

    def __setitem__(self, penalty: Penalty, spectrum: Array) -> None:
        if len(self) == 2:
            del self[next(iter(self))]
        super().__setitem__(penalty, spectrum)


def pinned_spectrum(terms: Terms, shape: Shape) -> Array:
    """S, with some weight on the mean even where the intensity term has none."""
    spectrum = data_spectrum(terms, shape).copy()
    spectrum[0, 0] = max(spectrum[0, 0], MEAN_WEIGHT)
    return spectrum


class UniformBlur(Operator):
    """Periodic convolution with a kernel whose origin is (height // 2, width // 2)."""

    def __init__(self, kernel: Array, grid: Grid, terms: Terms = INTENSITY_ONLY) -> None:
        self.grid = grid
        self.spectrum = kernel_spectrum(kernel, grid.shape)
        data = pinned_spectrum(terms, grid.shape)
        self._weighted = self.spectrum * data
        self._normal = power(self.spectrum) * data
        self._wiener_filters = RecentFilters()

    def forward(self, plane: Array) -> Array:
        return ifft(product(fft(plane), self.spectrum))

    def adjoint(self, plane: Array) -> Array:
        return ifft(product(fft(plane), self.spectrum, conjugate=True))

    def wieners(self, residual: Array, penalties: Sequence[Penalty]) -> list[Array]:
        spectrum = fft(residual)
        return [ifft(product(spectrum, self._wiener(p), conjugate=True)) for p in penalties]

    def x_update(self, blurred: Array) -> XUpdate:
        data = product(fft(blurred), self._weighted, conjugate=True)

        def step(_: Estimate, right_side: Array, penalty: Penalty) -> Estimate:
            solution = fft(right_side)
            if not penalty.intensity:
                solution[..., 0, 0] = 0  # differences sum to 0, but beta magnifies their rounding
            solution += data
            solution /= self._denominator(penalty)
            return Estimate(ifft(solution), lambda: ifft(product(solution, self.spectrum)))

        return step

    def _wiener(self, penalty: Penalty) -> Array:
        if penalty not in self._wiener_filters:
            self._wiener_filters[penalty] = self._weighted / self._denominator(penalty)
        return self._wiener_filters[penalty]

    def _denominator(self, penalty: Penalty) -> Array:
        total = penalty.spectrum(self.grid.shape)
        total += self._normal
        return total
