"""Real float32 Fourier transforms of planes or stacks of planes, in OpenCV's packed layout.

A packed spectrum has the plane's shape. Complex spectra are multiplied with `product`. Real ones
(`power`, `difference_power`) hold their value in both the real and the imaginary slot, so that
plain `*`, `/` and `+` work on them.
"""

from functools import lru_cache
from itertools import cycle

import cv2
import numpy as np

from deblur_cli.core.arrays import Array

Shape = tuple[int, int]

INVERSE = cv2.DFT_INVERSE | cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT


def fast_size(length: int) -> int:
    """The smallest quick transform length from `length` up. Multiples of 8 are the quickest."""
    return 8 * cv2.getOptimalDFTSize(-(-int(length) // 8))


def _stack(planes: Array) -> Array:
    return planes.reshape(-1, *planes.shape[-2:])


def _transform(planes: Array, flags: int) -> Array:
    planes = np.asarray(planes, np.float32)
    result = np.empty(planes.shape, np.float32)
    for source, target in zip(_stack(planes), _stack(result), strict=True):
        cv2.dft(source, target, flags)
    return result


def fft(planes: Array) -> Array:
    return _transform(planes, 0)


def ifft(spectra: Array) -> Array:
    return _transform(spectra, INVERSE)


def product(first: Array, second: Array, conjugate: bool = False) -> Array:
    """first * second (a convolution), or first * conj(second) (a correlation).

    `second` is a stack like `first`, or one spectrum for all of it.
    """
    result = np.empty(first.shape, np.float32)
    for source, other, target in zip(_stack(first), cycle(_stack(second)), _stack(result)):
        cv2.mulSpectrums(source, other, 0, target, conjugate)
    return result


def _real_columns(width: int) -> list[int]:
    """The columns of zero and Nyquist frequency, which are packed downwards instead of across."""
    return [0, width - 1] if width % 2 == 0 else [0]


def power(spectrum: Array) -> Array:
    """|spectrum|^2, as a real spectrum."""
    squared = product(spectrum, spectrum, conjugate=True)
    height, width = squared.shape[-2:]
    squared[..., 2::2] = squared[..., 1 : width - 1 : 2]
    columns = _real_columns(width)
    squared[..., 2::2, columns] = squared[..., 1 : height - 1 : 2, columns]
    return squared


def frequencies(shape: Shape) -> tuple[Array, Array]:
    """Horizontal and vertical frequency of each slot, in cycles per pixel, without sign."""
    height, width = shape
    rows = np.arange(height, dtype=np.float32)[:, None]
    across = (np.arange(width, dtype=np.float32) + 1) // 2 / width
    down = np.repeat(np.minimum(rows, height - rows) / height, width, axis=1)
    down[:, _real_columns(width)] = (rows + 1) // 2 / height
    return np.broadcast_to(across, shape), down


@lru_cache(maxsize=8)
def difference_power(shape: Shape) -> tuple[Array, Array]:
    """|F d|^2 of the horizontal and of the vertical difference. Cached: do not write to them."""
    across, down = frequencies(shape)
    return (2 * np.sin(np.pi * across)) ** 2, (2 * np.sin(np.pi * down)) ** 2


@lru_cache(maxsize=256)
def _support(kernel_shape: tuple[int, ...], shape: tuple[int, ...]) -> tuple[Array, ...]:
    taps = ((np.arange(n) - n // 2) % size for n, size in zip(kernel_shape, shape, strict=True))
    return np.ix_(*taps)


def kernel_spectrum(kernel: Array, shape: Shape) -> Array:
    """Spectrum of a kernel no larger than `shape`. Its origin is (height // 2, width // 2)."""
    plane = np.zeros(shape, np.float32)
    plane[_support(kernel.shape, shape)] = kernel
    return fft(plane)


def spectrum_kernel(spectrum: Array, kernel_shape: tuple[int, ...]) -> Array:
    """The taps around the origin: the inverse of `kernel_spectrum`."""
    return ifft(spectrum)[_support(kernel_shape, spectrum.shape)]
