"""A second shot under other light, such as a flash: no one tone curve matches it to the first."""

from dataclasses import replace

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, fitted, resize, resized_part
from deblur_cli.core.filling import softened
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.pair.exposure import match_exposure
from deblur_cli.pair.guide import Guide, pixel_positions, whole

SIDE = 128
# The deviation, in those pixels, of what counts as lighting. It is wider than a blur's.
WIDTH = 4
# Under one light, matched shots differ by less than this in half of the frame.
MOST_DIFFERENCE = 0.02
DARKEST, NEARLY_CLIPPED = 0.003, 0.95
LEAST_SHARE = 0.2


def relit(first: Array, guide: Guide) -> Guide:
    """The matched `guide`; if its light falls otherwise, with the shading of `first`."""
    shape = fitted(first.shape, SIDE)
    small, positions = guide.resized(shape), pixel_positions(whole(shape))
    (own, valid), matched = replace(small, curves=None).at(positions), small.at(positions)[0]
    # Blur spreads what was clipped, so the shots differ around it under any light.
    long = resize(first, shape)
    is_clipped = np.atleast_3d(np.maximum(long, own)).max(axis=2) > NEARLY_CLIPPED
    valid *= cv2.dilate(is_clipped.view(np.uint8), np.ones((2 * WIDTH + 1,) * 2, np.uint8)) == 0
    if valid.mean() < LEAST_SHARE:
        return guide
    valid = valid if first.ndim == 2 else np.dstack([valid] * 3)

    def lighting(picture: Array) -> Array:
        light = softened(to_linear(picture.clip(0, 1)) * (valid + 1e-3), WIDTH)
        return np.asarray(light / softened(valid + 1e-3, WIDTH) + 1e-9)

    wanted, found = lighting(long), lighting(own)
    difference = np.abs(to_encoded(wanted) - to_encoded(lighting(matched)))
    if np.median(difference[valid > 0]) < MOST_DIFFERENCE:
        return guide
    ratio: Array = (wanted / wanted.mean() + DARKEST) / (found / found.mean() + DARKEST)
    ratio = cv2.warpPerspective(ratio, small.view, shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    ratio = ratio / max(1, 2 * float(np.max(wanted) / wanted.mean() * found.mean()))

    def shaded(window: Window) -> Array:
        gain = resized_part(ratio, first.shape, window)
        return to_encoded(to_linear(guide.pixels[window]) * gain)

    return match_exposure(first, Guide(map_tiles(shaded, first.shape, 1024, 1), guide.view))
