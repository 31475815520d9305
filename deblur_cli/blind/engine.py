"""Blind deblurring from end to end: estimate the blur, check it, then remove it."""

from dataclasses import dataclass
from typing import Literal

from deblur_cli.blind.pyramid_search import estimate_kernel
from deblur_cli.core.arrays import Array, to_grey
from deblur_cli.core.data_terms import DEFAULT, Weights
from deblur_cli.core.kernels import spread
from deblur_cli.core.poses import Blur
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.nonblind import deconvolve
from deblur_cli.nonblind.tile import Tone
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.nonblind import NonblindSettings

DEFAULT_SETTINGS = BlindSettings()
DEFAULT_NONBLIND = NonblindSettings()


@dataclass(frozen=True)
class BlindResult:
    """A sharp picture is returned as it came, with no blur and no tone."""

    image: Array
    blur: Blur | None
    status: Literal["deblurred", "sharp"]
    tone: Tone | None


def deblur_blind(
    blurred: Array,
    settings: BlindSettings = DEFAULT_SETTINGS,
    nonblind: NonblindSettings = DEFAULT_NONBLIND,
    weights: Weights = DEFAULT,
    progress: Progress = no_progress,
) -> BlindResult:
    """Remove an unknown blur from an (H, W) or (H, W, 3) float32 picture."""
    kernel = estimate_kernel(to_grey(blurred), settings, weights.kernel)
    if spread(kernel) < 1:
        return BlindResult(blurred, None, "sharp", None)
    restored = deconvolve(blurred, kernel, nonblind, weights, progress)
    return BlindResult(restored.image, kernel, "deblurred", restored.tone)
