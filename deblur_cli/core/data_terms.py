"""The six weighted data-fitting terms of Pan et al. (Table 1), collapsed into one spectrum."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.fourier import Shape, difference_power

# One weight per filter: intensity, d/dx, d/dy, d2/dx2, d2/dy2, d2/dxdy.
Terms = tuple[float, ...]

INTENSITY_ONLY: Terms = (1.0, 0.0, 0.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Weights:
    """Six weights for estimating the kernel, and six for restoring the image."""

    kernel: Terms
    image: Terms


# Tables 3 and 4.
PAN2017 = Weights(
    kernel=(0.0, 0.1954, 0.1850, 0.2463, 0.2625, 0.1108),
    image=(0.2095, 0.1581, 0.1581, 0.1581, 0.1581, 0.1581),
)
DEFAULT = Weights(kernel=(0.0, 0.4, 0.4, 0.08, 0.08, 0.04), image=INTENSITY_ONLY)


def filter_powers(shape: Shape) -> tuple[Array, ...]:
    """|F f_i|^2 of the six filters, as real spectra."""
    across, down = difference_power(shape)
    return across * 0 + 1, across, down, across * across, down * down, across * down


@lru_cache(maxsize=8)
def data_spectrum(terms: Terms, shape: Shape) -> Array:
    """S = sum_i w_i |F f_i|^2, so that six terms cost as much as one. Cached: do not write."""
    return np.tensordot(np.array(terms, np.float32), filter_powers(shape), axes=1)
