"""Tone curves that bring the short shot to the long one's brightness and colour.

Blur mixes light, so a blurred shot has other tones than a sharp one. The curve is therefore
fitted through a blur: each of its segments is applied to the sharp pixels, then averaged over
cells much wider than the shake, and only then compared with the long shot.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from deblur_cli.analysis.levels import Levels
from deblur_cli.core.arrays import Array, fitted, resize, shrunk
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.networks.constants import BRIGHTEST, CLIPPED
from deblur_cli.pair.guide import CURVE_INPUTS, Guide, pixel_scaling, whole
from deblur_cli.pair.guide import pixel_positions as positions_in
from deblur_cli.settings.pair import PairSettings

SAMPLE_SIDE = 400
CELLS = 40
KNOT_SHARES = (0.15, 0.4, 0.65, 0.85, 0.96)
# How firmly neighbouring segments are held to one slope, against the residual.
STIFFNESS = 0.05
UNCHANGED = Levels()
Conversion = Callable[[Array], Array]


def manual_curves(
    settings: PairSettings, short: Levels = UNCHANGED, long: Levels = UNCHANGED
) -> Array | None:
    """The paper's gain, bias and gamma, if any of them is set.

    They apply to the shots' own values, from before any stretching to these levels.
    """
    if settings.gain is settings.bias is settings.gamma is None:
        return None
    white = max(long.span, 1)
    values = short.restore(CURVE_INPUTS) / max(short.span, 1, white)
    scaled = np.maximum((settings.gain or 1) * values + (settings.bias or 0) / 255, 0)
    curve = long.normalise(white * scaled ** (1 / (settings.gamma or 1)))
    return np.clip(curve, 0, BRIGHTEST)[:, None]


def match_exposure(blurred: Array, guide: Guide, flow: Array | None = None) -> Guide:
    """`guide` with fitted curves. `flow` is in the long shot's pixels, at any resolution."""
    shape = fitted(blurred.shape, SAMPLE_SIDE)
    scaling = pixel_scaling(shape, blurred.shape)
    positions = cv2.perspectiveTransform(positions_in(whole(shape)), scaling)
    if flow is not None:
        positions += resize(flow, shape)
    # Single pixels, not means: the curve has to suit them, noise and all.
    short, valid = replace(guide, curves=None).at(positions, cv2.INTER_NEAREST)
    long = cv2.resize(blurred, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    channels = list(zip(cv2.split(long), cv2.split(short), strict=True))
    fits = [
        [_fit_curve(ours, theirs, valid, *conversions) for ours, theirs in channels]
        # Cameras blur light; most synthetic pairs blur the stored values.
        for conversions in ((to_linear, to_encoded), (np.asarray, np.asarray))
    ]
    best = min(fits, key=lambda fit: sum(residual for residual, _ in fit))
    return replace(guide, curves=np.stack([curve for _, curve in best], 1), linear=best is fits[0])


def _cells(plane: Array) -> Array:
    return cv2.GaussianBlur(shrunk(plane, CELLS), (0, 0), 1.0).ravel().astype(np.float64)


def _fit_curve(
    long: Array, short: Array, valid: Array, decode: Conversion, encode: Conversion
) -> tuple[float, Array]:
    """A rising, piecewise linear map between decoded values: its residual, and its table."""
    source = decode(np.clip(short, 0, 1))
    knots = np.quantile(_cells(source), KNOT_SHARES).tolist()
    spans = list(zip([0.0, *knots], [*knots, 1.0], strict=True))

    def segments(values: Array) -> list[Array]:
        return [np.ones_like(values), *(np.clip(values, low, high) - low for low, high in spans)]

    design = np.stack([_cells(segment) for segment in segments(source)], 1)
    target = _cells(decode(long))
    unknown = np.maximum(1 - valid, short > CLIPPED)
    # What is clipped in the long shot alone was at least that bright, so it bounds the curve.
    bounding, exact = (
        1 / (1 + _cells(unusable) / 0.01) ** 2
        for unusable in (unknown, np.maximum(unknown, long > CLIPPED))
    )
    # Errors count as they would show in encoded values.
    visibility = (encode(np.maximum(target, 0) + 0.02) - encode(np.maximum(target, 0))) / 0.02
    light = design[:, 1:].sum(1)
    sums = np.maximum(np.array([exact, bounding]) @ np.column_stack([target, light]), 1e-9)
    gain = float(np.max(sums[:, 0] / sums[:, 1]))
    bends = np.diff(np.eye(len(spans) + 1)[1:], axis=0) / gain
    plain = np.array([0, *[gain] * len(spans)])
    slopes, anchor = plain, np.diag([1, *[1 / gain**2] * len(spans)]) * 1e-7
    for _ in range(6):
        errors = (design @ slopes - target) * visibility
        trust = np.where(errors < 0, bounding, exact)
        residual = np.average(np.abs(errors), weights=trust) + 1e-5
        weights = trust / (1 + (errors / (2 * residual)) ** 2) * visibility**2 / trust.sum()
        normal = (design.T * weights) @ design + STIFFNESS * residual**2 * bends.T @ bends
        slopes = np.linalg.solve(normal + anchor, design.T @ (weights * target) + anchor @ plain)
        slopes[1:] = np.maximum(slopes[1:], 0.1 * gain)
    curve = encode(slopes.astype(np.float32) @ np.array(segments(decode(CURVE_INPUTS))))
    return float(residual), np.clip(curve, 0, BRIGHTEST)
