"""The cepstrum, in which a blur's regular zeros gather into a dip."""

import numpy as np

from deblur_cli.blind.scene import Crop
from deblur_cli.core.arrays import Array
from deblur_cli.core.fourier import fast_size, kernel_spectrum, power, spectrum_kernel
from deblur_cli.core.grid import gradient
from deblur_cli.core.kernels import identity_kernel
from deblur_cli.core.operators.uniform import Penalty

LEAST_NOISE = 0.002


def cepstrum_of(crop: Crop, reach: int, within: Array | float = 1.0) -> Array:
    """For lags up to `reach`, of the part of the crop that `within` weighs."""
    shape = fast_size(len(crop.grey)), fast_size(crop.grey.shape[1])
    weights = crop.taper * within
    weights /= np.linalg.norm(weights)
    # Tapering the gradients rather than the picture makes no edges of its own.
    across, down = (power(kernel_spectrum(g * weights, shape)) for g in gradient(crop.grey))
    floor = max(crop.noise, LEAST_NOISE) ** 2 * Penalty(1, 1e-3).spectrum(shape)
    # A real spectrum repeats its values in the imaginary slots, where the identity's has zeros.
    logarithm = np.log(across + down + floor) * kernel_spectrum(identity_kernel(), shape)
    return spectrum_kernel(logarithm, (2 * reach + 1,) * 2)
