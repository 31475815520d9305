"""Training examples for the data-term weights: small grey crops with a known kernel."""

from dataclasses import dataclass

import numpy as np

from deblur_cli.analysis.crops import CropPicker
from deblur_cli.core.arrays import Array
from deblur_cli.core.pyramid import Pyramid
from deblur_cli.core.tiling import Window
from deblur_cli.errors import DeblurError
from deblur_cli.simulate.blur import convolve
from deblur_cli.simulate.sensor import gaussian_noise
from deblur_cli.simulate.shake import shake_kernel

KERNEL_SIZES = range(11, 28, 2)
# Below this many kernel widths a side, a picture says too little about its kernel.
LEAST_KERNELS_ACROSS = 2


@dataclass(frozen=True)
class Example:
    sharp: Array
    blurred: Array
    kernel: Array


def _busy_window(sharp: Array, side: int) -> Window:
    (window,) = CropPicker(Pyramid(sharp)).windows(sharp.shape, side)
    if not np.ptp(sharp[window]):
        raise DeblurError("is flat, so nothing can be learned from it")
    return window


def _check_size(shape: tuple[int, ...], least: int) -> None:
    if min(shape) < least:
        raise DeblurError(
            f"{shape[1]}x{shape[0]} is too small; learning needs {least} pixels a side"
        )


def synthetic_example(grey: Array, side: int, noise: float, rng: np.random.Generator) -> Example:
    """Blurred before it is cropped, so that its border holds light from outside the frame."""
    margin = KERNEL_SIZES[-1] // 2
    _check_size(grey.shape, LEAST_KERNELS_ACROSS * KERNEL_SIZES[-1] + 2 * margin)
    sharp = grey[_busy_window(grey, side + 2 * margin)]
    kernel = shake_kernel(rng, int(rng.choice(KERNEL_SIZES)))
    inner = np.s_[margin:-margin, margin:-margin]
    blurred = gaussian_noise(convolve(sharp, kernel)[inner], noise, rng)
    return Example(sharp[inner].copy(), blurred, kernel)


def given_example(sharp: Array, blurred: Array, kernel: Array, side: int) -> Example:
    """From the user's own grey pictures, where `blurred` is `sharp` convolved with `kernel`."""
    if sharp.shape != blurred.shape:
        raise DeblurError(
            f"its blurred shot is {blurred.shape[1]}x{blurred.shape[0]}, another size"
        )
    _check_size(sharp.shape, max(LEAST_KERNELS_ACROSS * max(kernel.shape), KERNEL_SIZES[-1]))
    window = _busy_window(sharp, max(side, 2 * LEAST_KERNELS_ACROSS * max(kernel.shape)))
    return Example(sharp[window].copy(), blurred[window].copy(), kernel)
