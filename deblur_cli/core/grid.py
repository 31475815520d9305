"""The periodic working grid that holds a picture, and differences on it.

Here, in the operators and in the solver, a stack (C, H, W) goes wherever a plane (H, W) does.
"""

from dataclasses import dataclass

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.fourier import Shape, fast_size


@dataclass(frozen=True)
class Grid:
    """A plane of quick transform size, with the picture in its middle at `frame`."""

    shape: Shape
    frame: tuple[slice, slice]

    @classmethod
    def around(cls, shape: tuple[int, ...], gap: tuple[int, ...]) -> Grid:
        """Leave at least `gap` (rows, columns) between opposite edges: a kernel's shape or more."""
        return cls.centred(shape, *(fast_size(shape[n] + gap[n]) for n in (0, 1)))

    @classmethod
    def centred(cls, shape: tuple[int, ...], height: int, width: int) -> Grid:
        top, left = (height - shape[0]) // 2, (width - shape[1]) // 2
        return cls((height, width), (slice(top, top + shape[0]), slice(left, left + shape[1])))

    def embed(self, plane: Array) -> Array:
        """Surround a plane with zeros."""
        whole = np.zeros(plane.shape[:-2] + self.shape, np.float32)
        whole[..., *self.frame] = plane
        return whole

    def pad(self, plane: Array) -> Array:
        """Surround a plane with values that join its opposite edges smoothly."""
        whole = self.embed(plane)
        rows, columns = self.frame
        for layer in whole.reshape(-1, *self.shape):
            _bridge(layer[:, columns], rows)
            _bridge(layer.T, columns)
        return whole

    def extend(self, plane: Array) -> Array:
        """Surround a plane with copies of its border, as the networks were trained."""
        margins = [(s.start, n - s.stop) for s, n in zip(self.frame, self.shape, strict=True)]
        return np.pad(plane, [(0, 0)] * (plane.ndim - 2) + margins, "edge")

    def crop(self, plane: Array) -> Array:
        return plane[..., *self.frame]


def _bridge(plane: Array, known: slice) -> None:
    """Fill the rows outside `known` by Laplace's equation, solved for each frequency."""
    height, width = plane.shape
    span = height - (known.stop - known.start) + 1
    steps = np.arange(1, span)[:, None]
    decay = np.maximum(np.arccosh(2 - np.cos(2 * np.pi * np.fft.rfftfreq(width))), 1e-6)
    fade = np.exp(-decay * steps) * np.expm1(-2 * decay * (span - steps))
    fade /= np.expm1(-2 * decay * span)
    last, first = np.fft.rfft(plane[[known.stop - 1, known.start]])
    fill = np.fft.irfft(fade * last + fade[::-1] * first, width)
    plane[(known.stop - 1 + steps[:, 0]) % height] = fill


def gradient(plane: Array) -> tuple[Array, Array]:
    """Periodic forward differences, horizontal then vertical."""
    across, down = np.empty(plane.shape, plane.dtype), np.empty(plane.shape, plane.dtype)
    flat = plane.reshape(-1)
    np.subtract(flat[1:], flat[:-1], out=across.reshape(-1)[:-1])
    across[..., -1] = plane[..., 0] - plane[..., -1]
    np.subtract(plane[..., 1:, :], plane[..., :-1, :], out=down[..., :-1, :])
    down[..., -1, :] = plane[..., 0, :] - plane[..., -1, :]
    return across, down


def gradient_adjoint(across: Array, down: Array) -> Array:
    """The adjoint of `gradient`: minus the divergence."""
    plane = np.empty(across.shape, across.dtype)
    flat = across.reshape(-1)
    np.subtract(flat[:-1], flat[1:], out=plane.reshape(-1)[1:])
    plane[..., 0] = across[..., -1] - across[..., 0]
    plane -= down
    plane[..., 1:, :] += down[..., :-1, :]
    plane[..., 0, :] += down[..., -1, :]
    return plane


def to_planes(image: Array) -> Array:
    """(H, W) or (H, W, C) to (C, H, W)."""
    return np.ascontiguousarray(np.atleast_3d(image).transpose(2, 0, 1))


def from_planes(planes: Array) -> Array:
    return planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0)
