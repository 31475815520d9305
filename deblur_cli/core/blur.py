"""The models of blur, and what can be asked of any of them."""

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.field import KernelField
from deblur_cli.core.kernels import reduced_kernel, spread, thickness
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.tiling import Window

VaryingBlur = PoseWeights | KernelField
# An array is one kernel for the whole frame.
Blur = Array | VaryingBlur


def blur_reach(blur: Blur) -> tuple[int, int]:
    """Rows and columns from a kernel's origin to its farthest tap."""
    return blur.reach if isinstance(blur, VaryingBlur) else (len(blur) // 2, blur.shape[1] // 2)


def kernel_at(blur: Blur, window: Window) -> Array:
    """The kernel in the middle of a window."""
    if not isinstance(blur, VaryingBlur):
        return blur
    y, x = ((span.start + span.stop - 1) / 2 for span in window)
    return blur.local_kernel(x, y)


def kernels_across(blur: Blur, window: Window) -> Array:
    """A stack of the kernels in a window: one for each quarter, unless they are all the same."""
    if not isinstance(blur, VaryingBlur) or (isinstance(blur, PoseWeights) and not blur.variation):
        return kernel_at(blur, window)[None]
    rows, columns = (np.interp((0.3, 0.7), (0, 1), (span.start, span.stop)) for span in window)
    return np.array([blur.local_kernel(x, y) for y in rows for x in columns])


def blur_spread(blur: Blur, shape: tuple[int, ...]) -> float:
    """The widest deviation, in pixels, among a few kernels across a picture of `shape`."""
    return max(map(spread, kernels_across(blur, np.s_[0 : shape[0], 0 : shape[1]])))


def blur_thickness(blur: Blur, shape: tuple[int, ...]) -> float:
    """The median `thickness` among a few kernels across a picture of `shape`."""
    kernels = kernels_across(blur, np.s_[0 : shape[0], 0 : shape[1]])
    return float(np.median([*map(thickness, kernels)]))


def reframed(blur: Blur, shape: tuple[int, ...], window: Window) -> Blur:
    """The blur of the part `window` of a picture, for the whole of that picture's `shape`."""
    corner = (window[0].start, window[1].start)
    return blur.reframed(shape, corner) if isinstance(blur, VaryingBlur) else blur


def cropped(blur: Blur, window: Window) -> Blur:
    """The inverse of `reframed`."""
    shape = tuple(span.stop - span.start for span in window)
    corner = (-window[0].start, -window[1].start)
    return blur.reframed(shape, corner) if isinstance(blur, VaryingBlur) else blur


def reduced(blur: Blur, shape: tuple[int, ...], factor: float) -> Blur:
    """For the picture at `factor` of its size, which is `shape`. Any shift is kept."""
    if factor == 1:
        return blur
    if isinstance(blur, KernelField):
        return blur.reduced(shape, factor)
    return blur.scaled(shape) if isinstance(blur, PoseWeights) else reduced_kernel(blur, factor)


def blur_picture(blur: Blur) -> Array:
    """From 0 to 1: the kernel, or local kernels as they lie across the frame."""
    if isinstance(blur, PoseWeights):
        rows, columns = (np.linspace(0, length - 1, 5) for length in blur.shape)
        kernels = np.array([[blur.local_kernel(x, y) for x in columns] for y in rows])
    elif not isinstance(blur, KernelField):
        return np.asarray(blur / blur.max())
    else:
        kernels = blur.kernels
    return np.block([[kernel / kernel.max() for kernel in row] for row in kernels])
