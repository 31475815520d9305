"""Restoring a picture whose blur is known: where it applies, and with which prior."""

from dataclasses import replace

import numpy as np

from deblur_cli.analysis.emission import is_emission
from deblur_cli.analysis.frame import Frame
from deblur_cli.analysis.layers import find_layers
from deblur_cli.analysis.picture import Analysis
from deblur_cli.analysis.stamps import find_stamps, without_ghosts
from deblur_cli.core.arrays import Array, masked
from deblur_cli.core.blur import Blur, VaryingBlur, blur_reach, blur_spread, cropped
from deblur_cli.core.data_terms import DEFAULT, Weights
from deblur_cli.core.field import KernelField
from deblur_cli.core.filling import filled, grown
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.errors import DeblurError
from deblur_cli.nonblind.photographic import restore_layers
from deblur_cli.nonblind.poisson import restore_poisson
from deblur_cli.nonblind.result import NonblindResult
from deblur_cli.settings.nonblind import NonblindSettings

DEFAULT_SETTINGS = NonblindSettings()
# A mask's effect fades over the blur's reach and this many pixels more.
FEATHER = 4


def deconvolve(
    blurred: Array,
    blur: Blur,
    settings: NonblindSettings = DEFAULT_SETTINGS,
    weights: Weights = DEFAULT,
    progress: Progress = no_progress,
    *,
    from_camera: bool = False,
    mask: Array | None = None,
    known: Array | None = None,
) -> NonblindResult:
    """Undo a known blur in an (H, W) or (H, W, 3) picture of any range.

    `blur` is pose weights, a field, or a kernel (h, w) or (h, w, 3) with its origin at
    (h // 2, w // 2), which need not sum to 1. Light from outside the frame is unknown, and so are
    pixels where `known` (H, W) is 0. Clipped pixels are lower bounds. Borders, stamps, parts that
    the blur does not fit, and what lies away from a `mask` (H, W) of 0 to 1 stay as they are.
    `from_camera` is evidence of linear light: the file bore a camera's exposure data.
    """
    frame = Frame.of(blurred, mask, known)
    settings = with_chosen_prior(settings, frame.image)

    def restore_with(frame: Frame, blur: Blur, settings: NonblindSettings) -> NonblindResult:
        blur = cropped(_checked(blur, frame.whole.shape), frame.window)
        analysis = None
        if settings.final_prior != "poisson":
            analysis = Analysis(frame.image, from_camera)
            stamps = find_stamps(analysis.picture, blur_spread(blur, frame.image.shape))
            frame = frame.with_stamps(without_ghosts(stamps, analysis.picture, blur))
        return restore(frame, analysis, blur, settings, weights, progress)

    if isinstance(blur, VaryingBlur) or np.shape(blur)[2:] != (3,):
        result = restore_with(frame, blur, settings)
    elif frame.image.ndim == 2:
        result = restore_with(frame, np.mean(blur, axis=2), settings)
    else:
        green = restore_with(frame.channel(1), blur[..., 1], settings)
        settings = settings.model_copy(update={"tone": green.tone})
        red, blue = (restore_with(frame.channel(n), blur[..., n], settings).image for n in (0, 2))
        result = replace(green, image=np.dstack([red, green.image, blue]))
    return replace(result, image=frame.pasted(result.image))


def with_chosen_prior(settings: NonblindSettings, image: Array) -> NonblindSettings:
    """Values that have to be decoded first are a photograph's, however dark it is."""
    if settings.final_prior != "auto":
        return settings
    is_measured = settings.tone != "linear" and is_emission(image)
    return settings.model_copy(update={"final_prior": "poisson" if is_measured else "learned"})


def restore(
    frame: Frame,
    analysis: Analysis | None,
    blur: Blur,
    settings: NonblindSettings,
    weights: Weights,
    progress: Progress,
) -> NonblindResult:
    """As `deconvolve`, inside the borders. The Poisson prior needs no `analysis`."""
    if not isinstance(blur, VaryingBlur):
        blur = np.asarray(blur / np.sum(blur, dtype=np.float64), np.float32)
    if settings.final_prior == "poisson" or not analysis:
        result = restore_poisson(frame.image, frame.known, blur, settings, progress)
    else:
        support = blur.support_plane() if isinstance(blur, KernelField) else None
        outline = frame.mask if frame.mask is not None else support
        picture = analysis.picture if frame.known is None else filled(analysis.picture, frame.known)
        layers = find_layers(picture, blur, outline).hiding(frame.known)
        del picture, support, outline
        result = restore_layers(analysis, blur, layers, settings, weights, progress)
    if frame.mask is None:
        return result
    reach = max(blur_reach(blur))
    amount = np.maximum(frame.mask, grown(frame.mask, reach / 2, reach + FEATHER))
    return replace(result, image=frame.image + masked(result.image - frame.image, amount))


def _checked(blur: Blur, shape: tuple[int, ...]) -> Blur:
    size = f"{shape[1]}x{shape[0]}"
    if isinstance(blur, VaryingBlur):
        if tuple(blur.shape) != shape[:2]:
            theirs = f"{blur.shape[1]}x{blur.shape[0]}"
            raise DeblurError(f"the blur is for a {theirs} picture, not a {size} one")
        if max(blur.reach) > max(shape[:2]):
            raise DeblurError(f"the blur moves the picture by more than its size ({size})")
        return blur
    kernel = np.asarray(blur, np.float64)
    if kernel.ndim != 2 or not kernel.size:
        raise DeblurError(f"the kernel must have the shape (h, w) or (h, w, 3), not {kernel.shape}")
    if not np.isfinite(kernel).all():
        raise DeblurError("the kernel has values that are not finite")
    if kernel.sum() <= 0:
        raise DeblurError("the kernel's values must add up to more than zero")
    if len(kernel) > shape[0] or kernel.shape[1] > shape[1]:
        theirs = f"{kernel.shape[1]}x{len(kernel)}"
        raise DeblurError(f"the kernel ({theirs}) is larger than the picture ({size})")
    return kernel
