"""Small crops from which the noise and the tone of a whole picture are judged."""

from itertools import product

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.poses import Blur, blur_reach
from deblur_cli.core.tiling import Window
from deblur_cli.nonblind.tile import CLIPPED

SMALLEST_SIDE = 160
MOST_PER_AXIS = 7


def probe_windows(plane: Array, blur: Blur, count: int) -> list[Window]:
    """Up to `count` windows, a few kernels wide, with the most contrast and the least clipping."""
    side = max(SMALLEST_SIDE, 6 * max(blur_reach(blur)))
    stride = side // 40

    def spans(length: int) -> list[slice]:
        size = min(side, length)
        starts = np.linspace(0, length - size, min(MOST_PER_AXIS, round(1.3 * length / size)))
        return [slice(start, start + size) for start in map(int, starts)]

    def contrast(window: Window) -> float:
        sample = plane[window][::stride, ::stride]
        steps = np.abs(np.diff(sample, axis=0)).sum() + np.abs(np.diff(sample, axis=1)).sum()
        return float(steps / (1 + 50 * np.mean(sample > CLIPPED)))

    windows = product(spans(plane.shape[0]), spans(plane.shape[1]))
    return sorted(windows, key=contrast, reverse=True)[:count]


def probe_plane(image: Array) -> Array:
    """One channel, because a mix of them has not been through the tone curve."""
    if image.ndim == 2:
        return image
    spread = image[:: len(image) // 64 + 1, :: image.shape[1] // 64 + 1].std(axis=(0, 1))
    # Green is the best sampled, unless the picture is all in another colour.
    return image[..., int(np.argmax(spread * (1, 1.5, 1)))]
