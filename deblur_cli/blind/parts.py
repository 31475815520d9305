"""Where the blur is estimated: in the whole frame, a region, a mask, or on a moving subject."""

from dataclasses import dataclass, replace

import numpy as np

from deblur_cli.analysis.crops import bounding_window
from deblur_cli.analysis.frame import Frame
from deblur_cli.analysis.layers import joined_to
from deblur_cli.analysis.picture import Analysis
from deblur_cli.blind.local.subject import WHOLE_LOG_ODDS, moving_subject
from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import Blur, reframed
from deblur_cli.core.field import KernelField
from deblur_cli.core.poses import SHORTEST_FOCAL_LENGTH, PoseWeights
from deblur_cli.core.tiling import Window
from deblur_cli.errors import DeblurError, SettingsError
from deblur_cli.settings.blind import BlindSettings

SMALLEST_SIDE = 16
# A region or a mask was meant for a subject that fills this share of it.
LEAST_OVERLAP = 0.35


@dataclass(frozen=True)
class Part:
    """`analysis` is of the part `window` of the frame. `outline` (H, W) is a subject's."""

    analysis: Analysis
    window: Window
    outline: Array | None = None

    def placed(self, blur: Blur, whole: Analysis, is_region: bool) -> Blur:
        """What was found in the part, for the `whole` frame."""
        shape, outline = whole.green.shape, self.outline
        placed = reframed(blur, shape, self.window)
        if outline is None and is_region and whole.blur_map.blurred_log_odds < WHOLE_LOG_ODDS:
            outline = joined_to(self.window, whole.picture, placed)
        if outline is None or isinstance(placed, PoseWeights):
            return placed
        field = placed if isinstance(placed, KernelField) else KernelField.of(placed, shape)
        return field.confined(outline)


def asked_part(frame: Frame, analysis: Analysis, settings: BlindSettings) -> Part:
    """The region if there is one, else the mask, else all that is known."""
    window = _region(frame, settings)
    if settings.region:
        return Part(analysis.focused(frame.known).part(window), window)
    if frame.mask is not None:
        return _outlined(analysis, frame.mask)
    return Part(analysis.focused(frame.known), window)


def subject_part(frame: Frame, analysis: Analysis, settings: BlindSettings) -> Part | None:
    """A moving subject, unless the region or the mask points at something else."""
    is_asked = settings.region or frame.mask is not None
    if settings.motion == "nonuniform" or (settings.motion == "uniform" and not is_asked):
        return None
    if (outline := moving_subject(analysis)) is None:
        return None
    within = outline
    if is_asked:
        asked, window = np.zeros_like(outline), _region(frame, settings)
        asked[window] = 1 if settings.region or frame.mask is None else frame.mask
        if (within := outline * asked).sum() < LEAST_OVERLAP * asked.sum():
            return None
    part = _outlined(analysis, within)
    part.analysis.from_camera = True  # programs blur whole pictures; cameras see things move
    return replace(part, outline=outline)


def _outlined(analysis: Analysis, outline: Array) -> Part:
    window = bounding_window(outline, SMALLEST_SIDE // 2, outline.shape)
    return Part(analysis.part(window).focused(outline[window]), window)


def _region(frame: Frame, settings: BlindSettings) -> Window:
    """Where to estimate, once it is known to be large enough."""
    shape = frame.whole.shape
    left, top, width, height = settings.region or (0, 0, shape[1], shape[0])
    if left + width > shape[1] or top + height > shape[0]:
        raise DeblurError(
            f"the region {left},{top},{width},{height} reaches outside the picture"
            f" ({shape[1]}x{shape[0]})"
        )
    if settings.focal_length and settings.focal_length < SHORTEST_FOCAL_LENGTH * max(shape[:2]):
        raise SettingsError(
            f"blind.focal_length = {settings.focal_length:g} is too short for any lens: it is in"
            f" pixels, which are millimetres times {max(shape[:2])} over the sensor's width"
        )
    rows, columns = (
        slice(max(start - inner.start, 0), min(start + length, inner.stop) - inner.start)
        for start, length, inner in zip((top, left), (height, width), frame.window, strict=True)
    )
    height, width = (max(span.stop - span.start, 0) for span in (rows, columns))
    name = "region" if settings.region else "picture"
    if min(width, height) < SMALLEST_SIDE:
        raise DeblurError(
            f"the {name} ({width}x{height}) is too small to estimate a blur from:"
            f" it needs {SMALLEST_SIDE} pixels a side"
        )
    if (settings.kernel_size or 0) >= min(width, height):
        raise DeblurError(
            f"the kernel size ({settings.kernel_size}) does not fit the {name} ({width}x{height})"
        )
    return rows, columns
