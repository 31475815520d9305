"""What both pair methods share: the order of the shots, their views and their exposures."""

import logging
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from deblur_cli.analysis.blur_map import BlurMap
from deblur_cli.analysis.clipping import is_blown_out
from deblur_cli.analysis.levels import Levels
from deblur_cli.core.arrays import Array, checked_image, resize, shrunk, to_grey
from deblur_cli.core.progress import Progress, Trace, no_progress
from deblur_cli.core.tiling import map_tiles
from deblur_cli.errors import DeblurError
from deblur_cli.pair.exposure import manual_curves
from deblur_cli.pair.fusion.merge import fuse
from deblur_cli.pair.matching import guide_for, turned_like
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.settings.ogmm import OgmmSettings
from deblur_cli.settings.pair import PairSettings

log = logging.getLogger(__name__)

DEFAULT_SETTINGS = PairSettings()
DEFAULT_OGMM = OgmmSettings()
# The log ratio of graininess and darkness from which the first shot is taken for the short one.
SWAP_EVIDENCE = 0.2
# Denoising leaves a fused picture a little soft, so a search for blur needs clear odds.
BLURRED_LOG_ODDS = 2.0
MAPPED_PIXELS = 400_000
# A fused night scene has more than 8 bits, and would pass for measured light.
PHOTOGRAPH = NonblindSettings(final_prior="learned")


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
    swapped = _in_wrong_order(blurred, turned_like(blurred.shape, noisy))
    if swapped:
        log.warning("the first shot is the short, noisy one; taking the two in the other order")
        blurred, noisy = noisy, blurred
    levels = Levels.of(blurred)
    blurred = levels.normalise(blurred)
    guide = guide_for(blurred, levels, noisy, settings)
    if settings.method == "ogmm":
        from deblur_cli.pair.ogmm.rounds import ogmm as run_ogmm  # numba is slow to import

        aligned = map_tiles(lambda window: guide.over(blurred, window), blurred.shape, 1024, 1)
        del guide, noisy
        if trace:
            trace("guide", aligned)
        image = run_ogmm(blurred, aligned, ogmm, progress, trace)
    else:
        image = fuse(blurred, guide, manual_curves(settings) is None, progress, trace)
        del guide, noisy, blurred
        image = steadied(image, progress)
    return PairResult(levels.restore(image), settings.method, swapped)


def steadied(fused: Array, progress: Progress) -> Array:
    """Less the blur that the short shot had too, if any. White is at 1."""
    # Without noise or texture, a blown-out disk looks just like a light out of focus.
    grey = to_grey(fused)
    if is_blown_out(grey) or BlurMap(grey, MAPPED_PIXELS).blurred_log_odds < BLURRED_LOG_ODDS:
        return fused
    del grey
    from deblur_cli.blind import deblur_blind  # most pairs never need it

    log.info("the short shot is blurred too")
    try:
        return deblur_blind(fused, nonblind=PHOTOGRAPH, progress=progress, from_camera=True).image
    except DeblurError:  # no credible kernel, or too few pixels to find one
        return fused


def _in_wrong_order(first: Array, second: Array) -> bool:
    """The short shot is the darker one, and has more fine detail and grain for its contrast."""
    shape = min(first.shape[:2], second.shape[:2])

    def shortness(shot: Array) -> float:
        grey = resize(to_grey(shot), shape)
        coarse = shrunk(grey, 64)
        fine = cv2.norm(cv2.Laplacian(grey, -1), cv2.NORM_L1) / grey.size
        return float(np.log((fine + 1e-6) / (coarse.std() + 1e-6) / (np.abs(coarse).mean() + 1e-6)))

    return shortness(first) - shortness(second) > SWAP_EVIDENCE
