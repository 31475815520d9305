"""Where a blur applies: a subject before a still ground, and sharp things in front of either."""

from dataclasses import dataclass

import cv2
import numpy as np

from deblur_cli.analysis.blur_map import chance
from deblur_cli.analysis.matte import read_matte
from deblur_cli.core.arrays import Array, resize, to_grey
from deblur_cli.core.blur import Blur, blur_spread
from deblur_cli.core.filling import connected_parts, softened
from deblur_cli.core.tiling import Window
from deblur_cli.networks.constants import CLIPPED

SMALLEST_SIDE = 32
# A milder blur, in pixels of deviation, shows too little to be placed, and harms little.
LEAST_SPREAD = 1.2
# A blur that is given is somewhere: its best places count as at least this sure, in log odds.
BEST_SHARE, BEST_LOG_ODDS = 0.9, 3.0
# Camera blur is everywhere, except in parts with places of these log odds, out to the second.
ABSENT, ABSENT_RIM = -3.0, 0.0
# The share of such a part's change that those places must hold.
ABSENT_CORE = 0.15
# They hold more unexplained detail than where the blur fits: by this factor over the root of the
# part's share of the frame, down to a small one.
ABSENT_DETAIL, SMALL_SHARE = 1.4, 0.03
# A part with more of all the detail than this is what the blur was given for.
MOST_ABSENT = 0.985
# Once this share of the frame lacks the blur, the rest needs these log odds to have it.
MUCH_ABSENT, DOUBTED = 0.3, 1.3
# What lying inside a subject's outline adds to the log odds, and what each deviation of the blur
# outside it takes.
INSIDE, FALL = 1.5, 0.9
# Of what a deconvolution changes in a region, the share that marks detail outside it.
LEAST_DETAIL = 0.25


@dataclass(frozen=True)
class Layers:
    """Planes (H, W) from 0 to 1, or None for 1 everywhere.

    `opacity` is that of the blurred layer, before a still one. `seen` is 0 where something covers
    both, or the pixel is unknown.
    """

    opacity: Array | None = None
    seen: Array | None = None

    def within(self, window: Window) -> Layers:
        planes = (None if p is None else p[window] for p in (self.opacity, self.seen))
        return Layers(*(None if p is None or p.min() > 0.99 else p for p in planes))

    def hiding(self, seen: Array | None) -> Layers:
        if seen is None:
            return self
        return Layers(self.opacity, seen if self.seen is None else np.minimum(seen, self.seen))

    @property
    def blurred(self) -> Array | None:
        """Where the blur shows."""
        planes = [plane for plane in (self.opacity, self.seen) if plane is not None]
        return np.min(planes, axis=0) if planes else None


def find_layers(
    picture: Array, blur: Blur, outline: Array | None = None, assurance: float = INSIDE
) -> Layers:
    """If the blur is not the camera's, `outline` (H, W) of 0 to 1 outlines the subject roughly.

    Lying inside it adds `assurance` to a place's log odds.
    """
    if min(picture.shape[:2]) < SMALLEST_SIDE or blur_spread(blur, picture.shape) < LEAST_SPREAD:
        return Layers()
    matte, deviation = read_matte(picture, blur)
    odds, in_front, change, unexplained = cv2.split(matte)
    stake = softened(change, 4) + 1e-6
    away = np.zeros_like(odds)
    if outline is not None:
        is_outside = resize(outline, odds.shape) <= 0.5 * outline.max()
        away = cv2.distanceTransform(is_outside.view(np.uint8), cv2.DIST_L2, 5) / max(deviation, 3)
    samples, weights = (
        odds[::4, ::4],
        ((1 if outline is None else stake) / (1 + away) ** 4)[::4, ::4],
    )
    best = np.quantile(samples, BEST_SHARE, weights=weights, method="inverted_cdf")
    odds += max(0, BEST_LOG_ODDS - best)
    if outline is None:
        is_lit = resize(to_grey(picture), odds.shape) > CLIPPED
        parts = _absent_parts(odds, stake, unexplained, is_lit)
        odds = odds - DOUBTED * min(1, float(parts.mean()) / MUCH_ABSENT)
        absent = chance(-2 * odds) * (1 if parts.mean() > MUCH_ABSENT / 2 else parts)
    else:
        absent = chance(np.minimum(FALL * away, 20) - assurance - odds)
        in_front -= INSIDE + away
    if not absent.any():
        return Layers()
    absent = np.clip(1.1 * absent - 0.05, 0, 1)
    covered = absent * np.clip(2 * chance(2 * in_front) - 0.5, 0, 1)
    opacity = 1 - (absent - covered) / np.maximum(1 - covered, 0.05)
    planes = (cv2.resize(p.clip(0, 1), picture.shape[1::-1]) for p in (opacity, 1 - covered))
    return Layers(*planes).within(np.s_[:, :])


def joined_to(window: Window, picture: Array, blur: Blur) -> Array:
    """(H, W): 1 in `window`, and as far beyond it as the blur shows without a break."""
    outline = np.zeros(picture.shape[:2], np.float32)
    outline[window] = 1
    matte, deviation = read_matte(picture, blur)
    odds, _, change, _ = cv2.split(matte)
    inside, stake = resize(outline, odds.shape) > 0.5, softened(change, 3 * deviation + 1)
    # Any blur fits a plain wall, which would lead to everything else.
    has_detail = stake > LEAST_DETAIL * np.sum(stake * inside) / (inside.sum() + 1)
    parts = connected_parts(inside | ((softened(odds, deviation + 1) > 0) & has_detail))[1]
    joined = np.isin(parts, parts[inside]).astype(np.float32)
    return np.maximum(outline, cv2.resize(joined, outline.shape[::-1]))


def _absent_parts(odds: Array, stake: Array, unexplained: Array, is_lit: Array) -> Array:
    """Those in which the network is sure of places, and that hold detail which the blur erases."""
    count, parts = connected_parts(odds < ABSENT_RIM)
    # Clipped lights have crisp outlines under any blur.
    core = (odds < ABSENT) & (cv2.dilate(is_lit.view(np.uint8), np.ones((9, 9), np.uint8)) == 0)
    whole, sure, detail = (
        np.bincount(parts.ravel(), plane.ravel(), count)
        for plane in (stake, stake * core, stake * core * unexplained)
    )
    fitting = stake * (odds > BEST_LOG_ODDS - 0.5)
    usual = np.sum(unexplained * fitting) / (fitting.sum() + 1e-12)
    shares = np.bincount(parts.ravel(), minlength=count) / parts.size
    needed = ABSENT_DETAIL / np.sqrt(np.maximum(shares, SMALL_SHARE))
    is_absent = (sure > ABSENT_CORE * whole) & (detail > needed * usual * sure)
    is_absent &= whole < MOST_ABSENT * whole.sum()
    return cv2.dilate(is_absent[parts].view(np.uint8), np.ones((5, 5), np.uint8))
