"""Fusion: align the short shot under the blur, then take from each shot what it knows best."""

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, to_grey
from deblur_cli.core.grid import from_planes
from deblur_cli.core.network import run_padded
from deblur_cli.core.network_constants import PAIR_STRIDE
from deblur_cli.core.progress import Progress, Trace
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.pair.exposure import match_exposure
from deblur_cli.pair.flow import COARSE_REDUCTIONS, FINE_REDUCTIONS, Flow, align, network_inputs
from deblur_cli.pair.guide import Guide, pixel_positions, pixel_scaling, shrunk, whole

# Alignment happens at this size at most, where even a long shake spans few enough pixels.
WORKING_SIDE = 1024
TILE_SIDE = 768
TILE_MARGIN = 32


def fuse(
    blurred: Array, guide: Guide, refit_exposure: bool, progress: Progress, trace: Trace | None
) -> Array:
    small = shrunk(blurred, WORKING_SIDE)
    flow = align(small, guide.resized(small.shape), COARSE_REDUCTIONS, None)
    progress("aligning", 1, 2)
    if refit_exposure:
        to_full_size = max(blurred.shape[:2]) / max(flow.doubt.shape)
        guide = match_exposure(blurred, guide, flow.shift * to_full_size)
    small_guide = guide.resized(small.shape).developed()
    flow = align(small, small_guide, FINE_REDUCTIONS, flow)
    progress("aligning", 2, 2)
    warped, valid = small_guide.at(pixel_positions(whole(small.shape)) + flow.shift)
    fused, confidence = _merge(small, warped, valid, flow.doubt)
    if trace:
        trace("flow", flow.shift)
        trace("guide", warped)
        trace("confidence", confidence)
    if small is blurred:
        return fused
    return _fuse_full_size(blurred, guide, fused - small, flow, progress)


def _merge(blurred: Array, warped: Array, valid: Array, doubt: Array) -> tuple[Array, Array]:
    inputs = network_inputs(blurred, warped, valid, doubt)
    planes, confidence = run_padded("fuse", PAIR_STRIDE, **inputs)
    fused = np.ascontiguousarray(from_planes(planes))
    return to_grey(fused) if blurred.ndim == 2 else fused, confidence[0]


def _fuse_full_size(
    blurred: Array, guide: Guide, correction: Array, flow: Flow, progress: Progress
) -> Array:
    """Add the small result's correction, which leaves a mild blur, and fuse again in tiles."""
    to_small = pixel_scaling(blurred.shape, correction.shape)
    scale = (1 / to_small.diagonal()[:2]).astype(np.float32)

    def fuse_window(window: Window) -> Array:
        positions = pixel_positions(window)
        x, y = cv2.split(cv2.transform(positions, to_small[:2]))

        def enlarged(field: Array, method: int = cv2.INTER_LINEAR) -> Array:
            return cv2.remap(field, x, y, method, borderMode=cv2.BORDER_REPLICATE)

        base = blurred[window] + enlarged(correction, cv2.INTER_CUBIC)
        warped, valid = guide.at(positions + enlarged(flow.shift) * scale)
        return _merge(base, warped, valid, np.minimum(enlarged(flow.doubt), -1))[0]

    return map_tiles(fuse_window, blurred.shape, TILE_SIDE, TILE_MARGIN, progress, "fusing")
