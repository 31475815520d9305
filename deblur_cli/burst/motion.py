"""What moved between shots. Each is compared with the latent image under its own blur, so plain
optical flow serves."""

import cv2
import numpy as np

from deblur_cli.burst.member import Observation, grey_plane
from deblur_cli.core.arrays import Array, masked
from deblur_cli.core.filling import softened
from deblur_cli.core.grid import to_planes
from deblur_cli.core.operators.varying import WindowBlur
from deblur_cli.core.srgb import to_encoded
from deblur_cli.pair.guide import pixel_positions

# Flow also follows noise, so it is taken only where it divides the error by this much.
SHOT_GAIN, LATENT_GAIN = 1.5, 1.1
STRIDE = 8
SMALLEST_SIDE = 32


def shift_onto(predicted: Array, seen: Observation, dense: bool) -> Array:
    """(H, W, 2): where `seen` shows each pixel of `predicted`. It is one change of view, unless
    it may be `dense`."""
    positions = pixel_positions(seen.window)
    flow = _flow(predicted, seen.grey, seen)
    sparse = np.s_[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    corners = (cv2.cornerMinEigenVal(_bytes(predicted, seen), 9) * seen.usable)[sparse]
    sure, rigid = corners > np.median(corners), np.zeros_like(flow)
    if sure.sum() >= STRIDE:
        sources, targets = positions[sparse][sure], (positions + flow)[sparse][sure]
        if (view := cv2.findHomography(sources, targets, cv2.LMEDS)[0]) is not None:
            rigid = cv2.perspectiveTransform(positions, view) - positions
    if not dense:
        return rigid
    before, after = (
        seen.error(warped(seen.grey, positions + f) - predicted) for f in (rigid, flow)
    )
    return rigid + masked(flow - rigid, _where_better(before, after, SHOT_GAIN) * seen.plain)


def conformed(latent: Array, blur: WindowBlur, reference: Observation) -> Array:
    """The stack `latent`, with its parts where the `reference` has them."""
    grey, positions = grey_plane(latent), pixel_positions(reference.window)
    predicted = blur.forward(grey)
    flow = _flow(reference.grey, predicted, reference)
    trials = (predicted, blur.forward(warped(grey, positions + flow)))
    before, after = (reference.error(reference.grey - np.minimum(trial, 1)) for trial in trials)
    share = _where_better(before, after, LATENT_GAIN) * reference.plain
    return warped_planes(latent, positions + masked(flow, share))


def warped(plane: Array, positions: Array, method: int = cv2.INTER_CUBIC) -> Array:
    x, y = cv2.split(positions)
    return cv2.remap(plane, x, y, method, borderMode=cv2.BORDER_REPLICATE)


def warped_planes(planes: Array, positions: Array) -> Array:
    image = np.ascontiguousarray(planes.transpose(1, 2, 0))
    return to_planes(warped(image, positions, cv2.INTER_LANCZOS4))


def _where_better(before: Array, after: Array, gain: float) -> Array:
    before, after = softened(before, 5), softened(after, 5)
    ratio = before / (after + 0.2 * float(np.median(after)) + 1e-12)
    return np.asarray(np.clip(3 * softened(np.clip(3 * (ratio / gain - 1), 0, 1), 10), 0, 1))


def _flow(first: Array, second: Array, like: Observation) -> Array:
    flow = np.zeros((*first.shape, 2), np.float32)
    if min(first.shape) < SMALLEST_SIDE:
        return flow
    method = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    method.setFinestScale(0)
    return softened(method.calc(_bytes(first, like), _bytes(second, like), flow), 2)


def _bytes(light: Array, like: Observation) -> Array:
    light = cv2.GaussianBlur(light, (0, 0), 0.8).clip(0, 1)
    return cv2.convertScaleAbs(to_encoded(light) if like.tone == "linear" else light, alpha=255)
