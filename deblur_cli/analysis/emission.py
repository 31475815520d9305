"""Telling measured light, such as stars or fluorescence, from a photograph."""

import numpy as np

from deblur_cli.core.arrays import Array

SAMPLES = 250_000
# The darker half of the pixels spreads over less than this share of the way to the peak.
GROUND_SHARE = 0.015


def is_emission(image: Array) -> bool:
    """Whether sources stand out of a dark, even ground, in more than 8 bits.

    An 8-bit picture has a tone curve, however dark it is.
    """
    grey = np.atleast_3d(image)[..., image.ndim - 2]
    sample = grey.ravel()[:: grey.size // SAMPLES + 1]
    if not (sample := sample[np.isfinite(sample)]).size:
        return False
    low, middle = np.quantile(sample, (0.16, 0.5))
    peak = np.max(grey, where=np.isfinite(grey), initial=middle)
    is_bytes = peak <= 1 and np.abs(sample * 255 - np.rint(sample * 255)).max() < 1e-3
    return bool(middle - low < GROUND_SHARE * (peak - low) and not is_bytes)
