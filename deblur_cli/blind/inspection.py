"""How blurred a picture is, from the blur map alone: nothing is estimated or restored."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from deblur_cli.analysis.blur_map import BlurMap, chance
from deblur_cli.analysis.frame import Frame
from deblur_cli.analysis.picture import Analysis
from deblur_cli.blind.local.subject import moving_subject
from deblur_cli.core.arrays import Array, to_grey

Verdict = Literal["sharp", "partly-blurred", "blurred"]
# A picture that has a sharp subject is partly blurred if a larger share than this is soft.
PARTLY_BLURRED = 0.3
# With more than this share soft, no part is in focus.
WHOLLY_BLURRED = 0.8
# The map's log odds from which a picture is blurred. Rejecting a good capture costs the more.
BLURRED_LOG_ODDS = 1.0
# And the share that must be soft.
MOSTLY_BLURRED = 0.6
# Behind a sharp subject, a soft ground is this much likelier than a panned one.
SOFT_GROUND_LOG_ODDS = 2.0
# A line is this many of its deviations long, and a disk this many wide.
EXTENTS = {"motion": 12**0.5, "subject": 12**0.5, "defocus": 4.0}
MAP_SIDE = 160
# The finest scale is sampled by this many pixels: fewer than before a search, which costs far more.
MOST_PIXELS = 750_000


@dataclass(frozen=True)
class Inspection:
    """`kind` and `size`, in pixels across, are those of the blurred part, if there is one.

    `confidence` is the chance that the verdict is right about the whole being blurred or not.
    `blur_map` (h, w) spans the frame, with each place's chance of being blurred.
    """

    verdict: Verdict
    confidence: float
    blurred_share: float
    kind: Literal["motion", "defocus", "subject"] | None
    size: float | None
    blur_map: Array


def inspect_picture(image: Array) -> Inspection:
    """Of an (H, W) or (H, W, 3) picture of any range."""
    frame = Frame.of(image)
    analysis = Analysis(to_grey(frame.image))
    scale = min(1, MAP_SIDE / max(image.shape[:2]))
    plane = np.zeros([max(1, round(side * scale)) for side in image.shape[:2]], np.float32)
    if analysis.is_flat:
        return Inspection("sharp", 1.0, 0.0, None, None, plane)
    blur_map = analysis.blur_map = BlurMap(analysis.grey[0], MOST_PIXELS)
    places, log_odds, share = blur_map.merged, blur_map.blurred_log_odds, blur_map.blurred_share
    soft = chance(-places.sharp)
    inside = plane[*(slice(int(s.start * scale), round(s.stop * scale)) for s in frame.window)]
    inside[:] = chance(-blur_map.on_grid(inside.shape).sharp)

    has_subject = moving_subject(analysis) is not None
    is_blurred = log_odds > BLURRED_LOG_ODDS and share > (
        WHOLLY_BLURRED if has_subject else MOSTLY_BLURRED
    )
    confidence = float(chance(np.array(log_odds if is_blurred else -log_odds)))
    if not (is_blurred or has_subject or share > PARTLY_BLURRED):
        return Inspection("sharp", confidence, share, None, None, plane)
    weight = places.weight * soft + 1e-12
    kind: Literal["motion", "defocus", "subject"] = "defocus"
    if has_subject and not is_blurred:
        kind, weight = "subject", weight * np.hypot(places.cos, places.sin) ** 2 + 1e-12
    elif np.average(places.motion, weights=weight) > (0 if is_blurred else SOFT_GROUND_LOG_ODDS):
        kind = "motion"
    size = EXTENTS[kind] * np.expm1(np.average(places.long, weights=weight)) * blur_map.unit
    verdict: Verdict = "blurred" if is_blurred else "partly-blurred"
    return Inspection(verdict, confidence, share, kind, float(size), plane)
