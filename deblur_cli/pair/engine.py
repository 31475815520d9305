"""What both pair methods share: the order of the shots, their views and their exposures."""

import logging
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from deblur_cli.analysis.levels import Levels
from deblur_cli.core.arrays import Array, checked_image, resize, shrunk, to_colour, to_grey
from deblur_cli.core.progress import Progress, Trace, no_progress
from deblur_cli.core.tiling import map_tiles
from deblur_cli.errors import DeblurError
from deblur_cli.pair.exposure import manual_curves, match_exposure
from deblur_cli.pair.fusion.merge import fuse
from deblur_cli.pair.guide import Guide
from deblur_cli.pair.registration import register
from deblur_cli.settings.ogmm import OgmmSettings
from deblur_cli.settings.pair import PairSettings

log = logging.getLogger(__name__)

DEFAULT_SETTINGS = PairSettings()
DEFAULT_OGMM = OgmmSettings()
# Shots whose proportions differ by more than this are not the same frame at two sizes.
ASPECT_TOLERANCE = 0.02
# The log ratio of graininess and darkness from which the first shot is taken for the short one.
SWAP_EVIDENCE = 0.2
# A short shot whose peak is under this share of the long one's white is stored on another scale.
DIMMEST = 0.004


@dataclass(frozen=True)
class PairResult:
    """The sharp picture. `swapped` says that the shots came in the wrong order."""

    image: Array
    method: Literal["fusion", "ogmm"]
    swapped: bool


def deblur_pair(
    blurred: Array,
    noisy: Array,
    settings: PairSettings = DEFAULT_SETTINGS,
    ogmm: OgmmSettings = DEFAULT_OGMM,
    progress: Progress = no_progress,
    trace: Trace | None = None,
) -> PairResult:
    """One sharp picture from a blurred long exposure and a noisy short one, (H, W) or (H, W, 3).

    The result has the long shot's size, brightness and colour, and its view at the mean pose of
    the exposure. `trace` receives named intermediate arrays.
    """
    blurred, noisy = checked_image(blurred, "blurred shot"), checked_image(noisy, "noisy shot")
    _check_shapes(blurred, noisy)
    swapped = _in_wrong_order(blurred, noisy)
    if swapped:
        log.warning("the first shot is the short, noisy one; taking the two in the other order")
        blurred, noisy = noisy, blurred
    levels = Levels.of(blurred)
    blurred = levels.normalise(blurred)
    # On the long shot's scale the short one stays dark, as its tone curve and --gain need.
    shared = levels.normalise(noisy)
    fits = shared.min() >= -0.1 and DIMMEST < shared.max() <= 1.1
    noisy = shared if fits else Levels.of(noisy).normalise(noisy)
    del shared
    noisy = resize(to_grey(noisy) if blurred.ndim == 2 else to_colour(noisy), blurred.shape)

    guide = Guide(noisy, register(blurred, noisy), manual_curves(settings))
    automatic = guide.curves is None
    if automatic:
        guide = match_exposure(blurred, guide)
    if settings.method == "ogmm":
        from deblur_cli.pair.ogmm.rounds import ogmm as run_ogmm  # numba is slow to import

        aligned = map_tiles(lambda window: guide.over(blurred, window), blurred.shape, 1024, 1)
        del guide, noisy
        if trace:
            trace("guide", aligned)
        image = run_ogmm(blurred, aligned, ogmm, progress, trace)
    else:
        image = fuse(blurred, guide, automatic, progress, trace)
    return PairResult(levels.restore(image), settings.method, swapped)


def _check_shapes(blurred: Array, noisy: Array) -> None:
    (height, width), (other_height, other_width) = blurred.shape[:2], noisy.shape[:2]
    if abs(np.log(height * other_width / (width * other_height))) > ASPECT_TOLERANCE:
        sizes = f"{width}x{height} and {other_width}x{other_height}"
        raise DeblurError(f"the shots differ in shape ({sizes}); give two uncropped frames")


def _in_wrong_order(first: Array, second: Array) -> bool:
    """The short shot is the darker one, and has more fine detail and grain for its contrast."""
    shape = min(first.shape[:2], second.shape[:2])

    def shortness(shot: Array) -> float:
        grey = resize(to_grey(shot), shape)
        coarse = shrunk(grey, 64)
        fine = cv2.norm(cv2.Laplacian(grey, -1), cv2.NORM_L1) / grey.size
        return float(np.log((fine + 1e-6) / (coarse.std() + 1e-6) / (np.abs(coarse).mean() + 1e-6)))

    return shortness(first) - shortness(second) > SWAP_EVIDENCE
