"""Optical-flow guided Gaussian mixture model.

Gu, Lu, He and Zhang, "Blur Removal via Blurred-Noisy Image Pair", Algorithms 1 and 2.
"""

import math

import cv2
import numpy as np

from deblur_cli.analysis.noise import coarse_noise
from deblur_cli.core.arrays import Array, fitted, masked, resize, shrunk, to_grey
from deblur_cli.core.progress import Progress, Trace, no_progress
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.pair.ogmm.patches import patch_em
from deblur_cli.settings.ogmm import OgmmSettings

DETAIL_TILE = 512
DETAIL_FILTER_SIDE = 5
DETAIL_FILTER_RANGE = 1.5  # in deviations of the noise
# Blur is taken to leave means alone over these shares of the longer side.
BRIGHTNESS_REACH, COLOUR_REACH = 0.035, 0.013
COLOUR_GRID = 160


def ogmm(
    blurred: Array,
    guide: Array,
    settings: OgmmSettings,
    progress: Progress = no_progress,
    trace: Trace | None = None,
) -> Array:
    """Algorithm 2. `guide` is the brightened noisy shot, of the same shape as `blurred`.

    `trace` receives each round's flow, energy and picture, and the detail mask.
    """
    image = blurred
    for t in range(1, settings.rounds + 1):
        flow = farneback_flow(image, guide)
        image, energy = patch_em(image, guide, flow, settings, progress, trace is not None)
        if trace:
            trace(f"round{t}-flow", flow)
            trace(f"round{t}-energy", energy)
            trace(f"round{t}", image)
        del flow  # 200 MB at 24 MP, better freed before the next is made
    if settings.eta > 0:
        image, mask = add_detail(image, guide, farneback_flow(image, guide), settings, progress)
        if trace:
            trace("detail-mask", mask.astype(np.float32))
    if settings.keep_colour:
        image = with_colour_of(blurred, image)
    return where_sharper(blurred, image) if settings.keep_sharp else image


def where_sharper(blurred: Array, image: Array) -> Array:
    """Go back to the long shot wherever `image` has gained grain but no stronger edges."""
    before, after = (_edge_power(to_grey(shot)) for shot in (blurred, image))
    grain = float(np.quantile(after, 0.2)) + 1e-9
    here = (after - grain) / (before + 6 * grain)
    # If the edges have gained overall, the whole shot was blurred, its faint areas too.
    overall = (after.mean() - grain) / (before.mean() + 1e-9) - 0.3
    gain = np.clip(2 * (np.maximum(here, overall) - 1), 0, 1)
    result = masked(image - blurred, cv2.resize(gain.astype(np.float32), image.shape[1::-1]))
    result += blurred
    return result


def _edge_power(grey: Array) -> Array:
    """Local mean squared gradient, on a coarse grid."""
    power = cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)) ** 2
    return cv2.GaussianBlur(shrunk(power, COLOUR_GRID), (0, 0), 2.5)


def with_colour_of(blurred: Array, image: Array) -> Array:
    """Give `image` the long shot's local means, which no tone curve on the short one can match."""
    small = fitted(image.shape, COLOUR_GRID)
    missing = np.atleast_3d(resize(blurred, small) - resize(image, small))
    brightness = missing.mean(axis=2, keepdims=True)
    parts = ((brightness, BRIGHTNESS_REACH), (missing - brightness, COLOUR_REACH))
    first, second = (np.atleast_3d(cv2.GaussianBlur(p, (0, 0), r * max(small))) for p, r in parts)
    result: Array = cv2.resize(first + second, (image.shape[1], image.shape[0]))
    result += image
    return result


def farneback_flow(image: Array, guide: Array) -> Array:
    """(H, W, 2): how far right and down each pixel of `image` lies in `guide`.

    Fine scales are left out: there one shot holds only blur, and the other mostly noise.
    """
    height, width = image.shape[:2]
    shrink = max(1.0, math.sqrt(max(height, width) / 40))
    small = (math.ceil(height / shrink), math.ceil(width / shrink))
    first, second = (255 * to_grey(resize(shot, small)) for shot in (image, guide))
    flow = cv2.calcOpticalFlowFarneback(
        first,
        second,
        np.zeros((*small, 2), np.float32),
        pyr_scale=0.5,
        levels=5,
        winsize=13,
        iterations=2,
        poly_n=7,
        poly_sigma=1.5,
        flags=0,
    )
    to_full_size = np.array([width / small[1], height / small[0]], np.float32)
    return cv2.resize(cv2.GaussianBlur(flow, (0, 0), 2.5) * to_full_size, (width, height))


def add_detail(
    image: Array,
    guide: Array,
    flow: Array,
    settings: OgmmSettings,
    progress: Progress = no_progress,
) -> tuple[Array, Array]:
    """Algorithm 1: blend in the denoised guide where it has edges. Also returns that mask."""
    mask = np.zeros(image.shape[:2], bool)
    noise = coarse_noise(guide, 3)
    # OpenCV sums the channels' differences.
    intensity_range = DETAIL_FILTER_RANGE * max(noise, 1 / 255) * (1 if guide.ndim == 2 else 3)

    def blend(window: Window) -> Array:
        rows, columns = np.mgrid[window].astype(np.float32)
        rows += flow[window][..., 1]
        columns += flow[window][..., 0]
        seen = (_span(rows, guide.shape[0]), _span(columns, guide.shape[1]))
        clean = cv2.bilateralFilter(guide[seen], DETAIL_FILTER_SIDE, intensity_range, 1.5)
        edges = 255 * np.abs(cv2.Laplacian(to_grey(clean), cv2.CV_32F))
        where = (columns - seen[1].start, rows - seen[0].start)
        # Outside the guide's frame, remap gives no edge, and so no detail.
        chosen = cv2.remap(edges, *where, cv2.INTER_NEAREST) > settings.tau
        detail = cv2.remap(clean, *where, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        mask[window][chosen] = True
        weight = np.float32(settings.eta) * chosen
        blended: Array = image[window] + masked(detail - image[window], weight)
        return blended

    return map_tiles(blend, image.shape, DETAIL_TILE, 1, progress, "detail layer"), mask


def _span(positions: Array, length: int) -> slice:
    """The part of an axis that holds `positions`, with room for the filters."""
    start = min(max(int(positions.min()) - DETAIL_FILTER_SIDE, 0), length - 1)
    return slice(start, max(int(positions.max()) + DETAIL_FILTER_SIDE + 1, start + 1))
