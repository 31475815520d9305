"""Restoring a photograph of any size, tile by tile, with the learned prior or total variation."""

import logging
from dataclasses import replace

import numpy as np

from deblur_cli.analysis.effective_noise import effective_noise
from deblur_cli.analysis.hot_pixels import hot_pixels
from deblur_cli.analysis.layers import Layers
from deblur_cli.analysis.noise import coarse_noise
from deblur_cli.analysis.picture import Analysis
from deblur_cli.analysis.tone import choose_tone
from deblur_cli.core.arrays import Array, masked, resize
from deblur_cli.core.blur import Blur, blur_reach, blur_thickness, kernel_at, reduced
from deblur_cli.core.data_terms import Weights
from deblur_cli.core.filling import filled
from deblur_cli.core.grid import from_planes
from deblur_cli.core.poses import AMPLE_REACH, PoseWeights
from deblur_cli.core.progress import Progress
from deblur_cli.core.srgb import Tone, to_encoded
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.networks.constants import CLIPPED
from deblur_cli.nonblind.learned import restore_learned
from deblur_cli.nonblind.result import NonblindResult
from deblur_cli.nonblind.tile import FinalPrior, Tile, tiling_for
from deblur_cli.nonblind.tv import restore_tv
from deblur_cli.settings.nonblind import NonblindSettings

log = logging.getLogger(__name__)

FINAL_PRIORS: dict[str, FinalPrior] = {"learned": restore_learned, "tv": restore_tv}
THICKEST_LEARNED, WORTH_REDUCING = 18, 0.87
# Noise that is this much stronger at half size was smeared by a camera or by JPEG. Its blotches
# would pass for detail, so such a picture is reduced further.
SMEARED_NOISE, THICKEST_SMEARED = 1.7, 13
MUCH_WHITE = 0.18
# Each round of Van Cittert's iteration leaves at most 0.6 of the error.
INVERSE_ROUNDS = 10


def restore_layers(
    analysis: Analysis,
    blur: Blur,
    layers: Layers,
    settings: NonblindSettings,
    weights: Weights,
    progress: Progress,
    denoises: bool = False,
) -> NonblindResult:
    """Once it is known where the blur applies. With `denoises`, the prior acts even on no blur."""
    whole, levels = analysis.picture.shape, analysis.levels
    if (scale := _resolved_scale(analysis, blur, settings)) == 1:
        return _restore(analysis, blur, layers, settings, weights, progress, denoises)
    less = analysis.reduced(scale)
    shape = less.green.shape
    planes = (None if p is None else resize(p, shape) for p in (layers.opacity, layers.seen))
    small = _restore(
        less, reduced(blur, shape, scale), Layers(*planes), settings, weights, progress, denoises
    )
    image = resize(small.image, whole)
    if (changed := layers.blurred) is not None:  # what stays keeps its finest detail
        image += masked(levels.restore(analysis.picture) - image, 1 - changed)
    return replace(small, image=image)


def _resolved_scale(analysis: Analysis, blur: Blur, settings: NonblindSettings) -> float:
    """Wide poses are known only at a reduced size, and the network knows no wide defocus."""
    if isinstance(blur, PoseWeights):
        scale = max(0.5, AMPLE_REACH / max(blur.reach))
        return scale if scale < WORTH_REDUCING else 1.0
    thickness = blur_thickness(blur, analysis.green.shape)
    if settings.final_prior == "tv" or WORTH_REDUCING * thickness <= THICKEST_LEARNED:
        return 1.0
    is_smeared = coarse_noise(analysis.green, 2) > SMEARED_NOISE * analysis.white_noise
    return (THICKEST_SMEARED if is_smeared else THICKEST_LEARNED) / thickness


def _restore(
    analysis: Analysis,
    blur: Blur,
    layers: Layers,
    settings: NonblindSettings,
    weights: Weights,
    progress: Progress,
    denoises: bool,
) -> NonblindResult:
    picture, levels, part = analysis.picture, analysis.levels, analysis.focused(layers.blurred)
    noise = effective_noise(part, blur)
    tone = choose_tone(part, [blur]) if settings.tone == "auto" else settings.tone
    del part  # a copy of the picture, where only some of it is blurred
    log.debug("restoring with tone %s and noise %.4f", tone, noise)
    on_white = is_white_a_ceiling(analysis, tone)
    name = "tv" if settings.final_prior == "tv" else "learned"
    prior = FINAL_PRIORS[name]

    def restore_window(window: Window) -> Array:
        pixels, here = picture[window], layers.within(window)
        if (changed := here.blurred) is not None and not changed.any():
            return levels.restore(pixels)
        hot = hot_pixels(pixels, kernel_at(blur, window), analysis.white_noise)
        if (hot := hot if changed is None else hot & (changed > 0.9)).any():
            pixels = filled(pixels, ~hot)
        tile = Tile.cut(pixels, window, blur, weights.image, noise, tone, here, on_white)
        tile = replace(tile, white_noise=analysis.white_noise)
        planes = prior(tile, settings)
        if on_white and prior is not restore_tv:
            # Total variation suits flat print and the network all else, and their errors differ.
            planes = (planes + restore_tv(tile, settings)) / 2
        sharp = from_planes(
            tile.operator.grid.crop(planes if denoises else _near_inverse(tile, planes))
        )
        if changed is not None:
            sharp = pixels + masked(sharp - pixels, tile.operator.grid.crop(tile.smeared))
        return levels.restore(sharp)

    side, margin = tiling_for(max(blur_reach(blur)))
    sharp = map_tiles(restore_window, picture.shape, side, margin, progress, "restoring")
    return NonblindResult(sharp, tone, noise * levels.span, name)


def is_white_a_ceiling(analysis: Analysis, tone: Tone) -> bool:
    """Much white in a picture blurred on its stored values: nothing was ever brighter."""
    return tone == "encoded" and analysis.share_above(CLIPPED) > MUCH_WHITE


def _near_inverse(tile: Tile, sharp: Array) -> Array:
    """A kernel with most of its weight in one tap erases nothing, so no prior should have a say."""
    kernel = tile.kernel
    share = np.clip((kernel[len(kernel) // 2, kernel.shape[1] // 2] - 0.7) / 0.3, 0, 1)
    if not share or kernel.min() < 0:
        return sharp
    light = tile.light
    for _ in range(INVERSE_ROUNDS):
        light = light + (tile.light - tile.operator.forward(light)) * tile.inside
    inverse = to_encoded(light) if tile.tone == "linear" else light
    return np.asarray(sharp + np.float32(share) * (inverse - sharp))
