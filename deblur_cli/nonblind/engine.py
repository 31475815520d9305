"""Restoring a picture of any size whose blur is known."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from deblur_cli.analysis.effective_noise import effective_noise
from deblur_cli.analysis.picture import Analysis
from deblur_cli.analysis.tone import choose_tone
from deblur_cli.core.arrays import Array, checked_image, resize
from deblur_cli.core.data_terms import DEFAULT, Weights
from deblur_cli.core.grid import from_planes
from deblur_cli.core.kernels import reduced_kernel, thickness
from deblur_cli.core.poses import AMPLE_REACH, Blur, PoseWeights, blur_reach
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.core.srgb import Tone
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.errors import DeblurError
from deblur_cli.networks.constants import CLIPPED
from deblur_cli.nonblind.learned import restore_learned
from deblur_cli.nonblind.tile import FinalPrior, Tile
from deblur_cli.nonblind.tv import restore_tv
from deblur_cli.settings.nonblind import NonblindSettings

log = logging.getLogger(__name__)

DEFAULT_SETTINGS = NonblindSettings()
FINAL_PRIORS: dict[str, FinalPrior] = {"learned": restore_learned, "tv": restore_tv}
THICKEST_LEARNED = 18
MUCH_WHITE = 0.18
TILE_SIDE = 768
# With its margins and padding. The learned prior takes about 0.9 GB for such a tile.
LARGEST_GRID_SIDE = 1300


@dataclass(frozen=True)
class NonblindResult:
    """The sharp picture, with the tone and the deviation of the noise that were assumed."""

    image: Array
    tone: Tone
    noise: float


def deconvolve(
    blurred: Array,
    blur: Blur,
    settings: NonblindSettings = DEFAULT_SETTINGS,
    weights: Weights = DEFAULT,
    progress: Progress = no_progress,
    *,
    from_camera: bool = False,
) -> NonblindResult:
    """Undo a known blur in an (H, W) or (H, W, 3) picture of any range.

    `blur` is pose weights, or a kernel whose origin is (height // 2, width // 2); it need not sum
    to 1. Light from outside the frame is treated as unknown, and clipped pixels as lower bounds.
    `from_camera` is evidence of linear light: the file bore a camera's exposure data.
    """
    return restore(Analysis(checked_image(blurred), from_camera), blur, settings, weights, progress)


def restore(
    analysis: Analysis, blur: Blur, settings: NonblindSettings, weights: Weights, progress: Progress
) -> NonblindResult:
    """As `deconvolve`, for a picture that has been analysed."""
    blur, levels = _checked(blur, analysis.picture.shape), analysis.levels
    scale, whole = _resolved_scale(blur, settings), analysis.picture.shape
    if scale == 1:
        return _restore(analysis, blur, settings, weights, progress)
    shape = (round(whole[0] * scale), round(whole[1] * scale))
    reduced = Analysis(levels.restore(resize(analysis.picture, shape)), analysis.from_camera)
    blur = blur.scaled(shape) if isinstance(blur, PoseWeights) else reduced_kernel(blur, scale)
    small = _restore(reduced, blur, settings, weights, progress)
    return replace(small, image=resize(small.image, whole))


def _resolved_scale(blur: Blur, settings: NonblindSettings) -> float:
    """Wide poses are known only at a reduced size, and the network knows no wide defocus."""
    if isinstance(blur, PoseWeights):
        scale = max(0.5, AMPLE_REACH / max(blur.reach))
    else:
        scale = THICKEST_LEARNED / thickness(blur) if settings.final_prior == "learned" else 1
    return scale if scale < 0.87 else 1.0


def _restore(
    analysis: Analysis, blur: Blur, settings: NonblindSettings, weights: Weights, progress: Progress
) -> NonblindResult:
    picture, levels, noise = analysis.picture, analysis.levels, effective_noise(analysis, blur)
    tone = choose_tone(analysis, [blur], noise) if settings.tone == "auto" else settings.tone
    log.debug("restoring with tone %s and noise %.4f", tone, noise)
    on_white = is_white_a_ceiling(analysis, tone)
    prior = FINAL_PRIORS[settings.final_prior]

    def restore_window(window: Window) -> Array:
        tile = Tile.cut(picture[window], window, blur, weights.image, noise, tone)
        tile = replace(tile, white_noise=analysis.white_noise, on_white=on_white)
        planes = prior(tile, settings)
        if on_white and prior is not restore_tv:
            # Total variation suits flat print and the network all else, and their errors differ.
            planes = (planes + restore_tv(tile, settings)) / 2
        sharp = from_planes(tile.operator.grid.crop(planes))
        return levels.restore(sharp + _unblurred_share(tile.kernel) * (picture[window] - sharp))

    side, margin = _tiling(max(blur_reach(blur)))
    sharp = map_tiles(restore_window, picture.shape, side, margin, progress, "restoring")
    return NonblindResult(sharp, tone, noise * levels.span)


def is_white_a_ceiling(analysis: Analysis, tone: Tone) -> bool:
    """Much white in a picture blurred on its stored values: nothing was ever brighter."""
    return tone == "encoded" and analysis.share_above(CLIPPED) > MUCH_WHITE


def _tiling(reach: int) -> tuple[int, int]:
    """Side and margin. Tiles grow with the blur, to spend less on margins, while memory lasts."""
    margin = 3 * reach // 2 + 16
    affordable = max(LARGEST_GRID_SIDE - 2 * (margin + reach), 2 * margin)
    return min(max(TILE_SIDE, 16 * margin), affordable), margin


def _unblurred_share(kernel: Array) -> float:
    """1 for the identity, 0 for any real blur: with nothing to undo, no prior has a say."""
    centre = float(kernel[len(kernel) // 2, kernel.shape[1] // 2])
    return float(np.clip((centre - 0.7) / 0.3, 0, 1)) if kernel.min() >= 0 else 0.0


def _checked(blur: Blur, shape: tuple[int, ...]) -> Blur:
    size = f"{shape[1]}x{shape[0]}"
    if isinstance(blur, PoseWeights):
        if tuple(blur.shape) != shape[:2]:
            theirs = f"{blur.shape[1]}x{blur.shape[0]}"
            raise DeblurError(f"the pose weights are for a {theirs} picture, not a {size} one")
        if max(blur.reach) > max(shape[:2]):
            raise DeblurError(f"the poses move the picture by more than its size ({size})")
        return blur
    kernel = np.asarray(blur, np.float64)
    if kernel.ndim != 2 or not kernel.size:
        raise DeblurError(f"the kernel must be a 2-D array, not one of shape {kernel.shape}")
    if not np.isfinite(kernel).all():
        raise DeblurError("the kernel has values that are not finite")
    if kernel.sum() <= 0:
        raise DeblurError("the kernel's values must add up to more than zero")
    if len(kernel) > shape[0] or kernel.shape[1] > shape[1]:
        theirs = f"{kernel.shape[1]}x{len(kernel)}"
        raise DeblurError(f"the kernel ({theirs}) is larger than the picture ({size})")
    return np.asarray(kernel / kernel.sum(), np.float32)
