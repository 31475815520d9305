"""Finding a subject that moved before a still ground."""

import logging
import math
from typing import NamedTuple

import cv2
import numpy as np

from deblur_cli.analysis.blur_map import chance
from deblur_cli.analysis.crops import bounding_window, centred_window
from deblur_cli.analysis.layers import find_layers
from deblur_cli.analysis.picture import Analysis
from deblur_cli.blind.cepstrum import cepstrum_of
from deblur_cli.blind.scene import Crop
from deblur_cli.core.arrays import Array, resize
from deblur_cli.core.filling import connected_parts, softened
from deblur_cli.core.grid import gradient
from deblur_cli.core.kernels import line_kernel, recentred

log = logging.getLogger(__name__)

# Where the map gives higher log odds of a blur than these, no ground is still.
WHOLE_LOG_ODDS = 3.0
OUTLINE_CELLS = 96 * 96
# The deviation, in those cells, over which the heart of a subject is looked for.
HEART_WIDTH = 5
# How much longer than wide the blur must be there, in the map's sizes; that times the map's
# precision; and the share of it at the subject's rim.
LEAST_ELONGATION, LEAST_STRENGTH, RIM = 0.55, 3.0, 0.45
LEAST_SHARE = 0.015
# What runs along more of the frame's edge is the ground: it was panned, or the camera shook.
MOST_EDGE = 0.35
# The subject is examined at this side at most, reduced until its trail is this short.
SIDE, TRAILS = 512, (6, 28)
# How far the map may be out: by a factor in length, and in radians.
LENGTH_ERROR, HEADING_ERROR = 2.2, 0.4
# The depth of a trail's dip in the cepstrum, times the root of the subject's area.
LEAST_DEPTH = 5.0
# Sharp rails before soft posts look just like a motion. Only oblique edges can tell them apart.
LEAST_OBLIQUE = 0.12


class Trail(NamedTuple):
    """`outline` spans the frame on a coarse grid. The heading is clockwise from level."""

    outline: Array
    length: float
    heading: float


def moving_subject(analysis: Analysis) -> Array | None:
    """Its outline (H, W), from 0 to 1, if there is one."""
    if analysis.is_flat or analysis.blur_map.blurred_log_odds > WHOLE_LOG_ODDS:
        return None
    if not (trail := _mapped_trail(analysis)):
        return None
    height, width = analysis.green.shape
    box = bounding_window(trail.outline, 6, (height, width))
    longest = max(span.stop - span.start for span in box)
    factor = min(1, TRAILS[1] / trail.length, max(SIDE / longest, 2 * TRAILS[0] / trail.length))
    shape = max(1, round(height * factor)), max(1, round(width * factor))
    box = bounding_window(trail.outline, 6, shape)
    outline = cv2.resize(trail.outline, shape[::-1])
    trail = trail._replace(length=trail.length * factor)
    pixels = resize(analysis.picture, shape)[box]
    line = recentred(line_kernel(trail.length, -trail.heading))
    if (blurred := find_layers(pixels, line, outline[box], 0).blurred) is not None:
        outline[box] *= blurred
    parts = connected_parts(softened(outline, 3) > 0.6)[1]
    kept = parts == 1 + np.bincount(parts.ravel(), minlength=2)[1:].argmax()
    if kept.mean() < LEAST_SHARE or _edge_share(kept) > MOST_EDGE:
        return None
    outline = np.asarray(kept, np.float32)
    part = Analysis(pixels)
    if _oblique_share(part.grey[0], outline[box], trail.heading) < LEAST_OBLIQUE:
        return None
    depth = _depth_of_zeros(part, outline[box], trail)
    log.debug("a part of %.2f of the frame moved; its zeros are %.1f deep", kept.mean(), depth)
    return cv2.resize(outline, (width, height)) if depth > LEAST_DEPTH else None


def _edge_share(outline: Array) -> float:
    return float(np.concatenate([outline[0], outline[-1], outline[:, 0], outline[:, -1]]).mean())


def _oblique_share(grey: Array, outline: Array, heading: float) -> float:
    """Of the edges' energy: a half if they run every way, 0 if only along and across `heading`."""
    across, down = gradient(np.pad(softened(grey, 2), 1, "edge"))
    energy, angle = (plane[1:-1, 1:-1] for plane in cv2.cartToPolar(across, down))
    return float(
        np.average(np.sin(2 * (angle - heading)) ** 2, weights=energy**2 * outline + 1e-12)
    )


def _mapped_trail(analysis: Analysis) -> Trail | None:
    """The part that the map shows to be smeared one way."""
    blur_map, shape = analysis.blur_map, analysis.green.shape
    scale = math.sqrt(OUTLINE_CELLS / analysis.green.size)
    places = blur_map.on_grid(tuple(round(side * scale) or 1 for side in shape))
    moves = chance(places.motion) * chance(-places.sharp)
    # Surer places count more: an empty sky, or a straight edge, looks like motion too.
    weighted = np.dstack([places.cos, places.sin]) * (moves * places.weight)[..., None]
    strength = np.linalg.norm(softened(weighted, HEART_WIDTH), axis=2)
    heart = np.unravel_index(strength.argmax(), strength.shape)
    cos, sin, size = (softened(p, 3)[heart] for p in (places.cos, places.sin, places.long))
    elongation, length = math.hypot(cos, sin), 12**0.5 * math.expm1(size) * blur_map.unit
    if strength[heart] < LEAST_STRENGTH or elongation < LEAST_ELONGATION or length < TRAILS[0]:
        return None
    along = moves * (places.cos * cos + places.sin * sin) / elongation**2
    parts = connected_parts(softened(along, 1) > RIM)[1]
    outline = parts == parts[heart]
    if not parts[heart] or outline.mean() < LEAST_SHARE or _edge_share(outline) > 2 * MOST_EDGE:
        return None
    return Trail(np.asarray(outline, np.float32), length, math.atan2(sin, cos) / 2)


def _depth_of_zeros(part: Analysis, outline: Array, trail: Trail) -> float:
    """A straight motion leaves a dip at its length. Water and clouds, which look alike, do not."""
    moments = cv2.moments(outline)
    middle = (moments["m01"] / moments["m00"], moments["m10"] / moments["m00"])
    window, reach = centred_window(outline.shape, SIDE, middle), int(LENGTH_ERROR * trail.length)
    crop = Crop(part.grey[0][window], part.clipped[0][window] > 64, part.white_noise)
    inside = np.square(softened(outline, 5) * outline)[window] ** 2
    if min(inside.shape) <= 2 * reach or not inside.any():
        return 0.0
    down, across = np.indices((2 * reach + 1,) * 2) - reach
    lag = np.hypot(down, across)
    fits = (lag >= max(TRAILS[0], trail.length / LENGTH_ERROR)) & (lag <= reach)
    fits &= np.cos(2 * (np.arctan2(down, across) - trail.heading)) > math.cos(2 * HEADING_ERROR)
    return -float((cepstrum_of(crop, reach, inside) * fits).min() * np.linalg.norm(inside))
