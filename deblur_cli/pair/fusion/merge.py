"""Fusion: align the short shot under the blur, then take from each shot what it knows best."""

from dataclasses import replace

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, masked, shrunk, to_colour, to_grey
from deblur_cli.core.grid import from_planes
from deblur_cli.core.progress import Progress, Trace
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.networks.constants import COARSE_REDUCTIONS, FINE_REDUCTIONS, PAIR_STRIDE
from deblur_cli.networks.runtime import run_padded
from deblur_cli.pair.exposure import match_exposure
from deblur_cli.pair.fusion.fast_subjects import fast_subject_shift
from deblur_cli.pair.fusion.flow import Flow, align, network_inputs
from deblur_cli.pair.fusion.mean_pose import mean_pose_shift
from deblur_cli.pair.fusion.still import only_shifted
from deblur_cli.pair.guide import Guide, pixel_positions, pixel_scaling, rescaled_view, whole

# Alignment happens at this size at most, where even a long shake spans few enough pixels.
WORKING_SIDE = 1024
TILE_SIDE = 768
TILE_MARGIN = 32
# The small result has the guide's own geometry, so the two agree to a fraction of a pixel.
FULL_SIZE_LOG_UNCERTAINTY = -1.0
# A change of this size, under two 8-bit steps, is as likely the network's error as the shot's.
NEGLIGIBLE = 0.006
# The mean colour noise from which specks are removed, and in full from twice as much.
HEAVY_NOISE = 0.022


def fuse(
    blurred: Array, guide: Guide, refit_exposure: bool, progress: Progress, trace: Trace | None
) -> Array:
    small = shrunk(blurred, WORKING_SIDE)
    flow = align(small, guide.resized(small.shape), COARSE_REDUCTIONS, None)
    progress("aligning", 1, 2)
    if refit_exposure:
        to_full_size = max(blurred.shape[:2]) / max(flow.log_uncertainty.shape)
        guide = match_exposure(blurred, guide, flow.shift * to_full_size)
    reduced = guide.resized(small.shape)
    small_guide = reduced.developed()
    flow = align(small, small_guide, FINE_REDUCTIONS, flow)
    progress("aligning", 2, 2)
    positions = pixel_positions(whole(small.shape))
    shift = flow.shift
    shift = shift + mean_pose_shift(small, *small_guide.at(positions + shift), guide.linear)
    shift += fast_subject_shift(small, small_guide.at(positions + shift)[0], shift, guide.linear)
    flow = Flow(shift, flow.log_uncertainty)
    if shifted := only_shifted(small, reduced, flow.shift, refit_exposure):
        view = rescaled_view(shifted.view, small.shape, blurred.shape)
        guide, small_guide = replace(shifted, pixels=guide.pixels, view=view), shifted
        sure = np.minimum(flow.log_uncertainty, FULL_SIZE_LOG_UNCERTAINTY)
        flow = Flow(np.zeros_like(flow.shift), sure)
    warped, valid = small_guide.at(positions + flow.shift)
    fused, confidence = _merge(small, warped, valid, flow.log_uncertainty)
    if trace:
        trace("flow", flow.shift)
        trace("guide", warped)
        trace("confidence", confidence)
    if small is blurred:
        return _where_it_matters(blurred, fused)
    return _fuse_full_size(blurred, guide, small, fused, flow, progress)


def _merge(
    blurred: Array, warped: Array, valid: Array, log_uncertainty: Array
) -> tuple[Array, Array]:
    inputs = network_inputs(blurred, warped, valid, log_uncertainty)
    planes, confidence = run_padded("fuse", PAIR_STRIDE, **inputs)
    fused = np.ascontiguousarray(from_planes(planes))
    if blurred.ndim == 2:
        return to_grey(fused), confidence[0]
    return _without_speckle(fused, masked(warped - fused, confidence[0])), confidence[0]


def _chroma(image: Array) -> Array:
    colour: Array = image - to_grey(image)[..., None]
    return colour


def _without_speckle(fused: Array, noise: Array) -> Array:
    """Under very heavy noise, thin lines keep coloured specks: make colour follow brightness."""
    level = float(np.abs(_chroma(noise[::4, ::4])).mean())
    strength = np.clip(level / HEAVY_NOISE - 1, 0, 1)
    if not strength:
        return fused
    grey, chroma = to_colour(to_grey(fused)), _chroma(fused)
    # The guided filter of He, Sun and Tang.
    shade, tint = _local_mean(grey), _local_mean(chroma)
    slope = _local_mean(grey * chroma) - shade * tint
    slope /= _local_mean(grey * grey) - shade * shade + 1e-3
    even = _local_mean(slope) * grey + _local_mean(tint - slope * shade)
    cleaned: Array = fused + (even - chroma) * float(strength)
    return cleaned


def _local_mean(image: Array) -> Array:
    return cv2.blur(image, (9, 9))


def _local_power(image: Array) -> Array:
    return _local_mean(_local_mean(to_grey(image * image)))


def _where_it_matters(blurred: Array, fused: Array) -> Array:
    """Keep the long shot's own pixels wherever fusion finds next to nothing to change."""
    change = fused - blurred
    power = _local_power(change) ** 2
    kept: Array = blurred + masked(change, power / (power + NEGLIGIBLE**4))
    return kept


def _sharpness(small: Array, fused: Array) -> Array:
    """1 where the long shot's fine detail is real, 0 where it is the trace of the shake."""
    detail, error = (_local_power(cv2.Laplacian(image, -1)) for image in (small, fused - small))
    share: Array = np.clip(1 - 2 * error / (detail + NEGLIGIBLE**2), 0, 1)
    return share


def _fuse_full_size(
    blurred: Array, guide: Guide, small: Array, fused: Array, flow: Flow, progress: Progress
) -> Array:
    """Fuse again in tiles, with the enlarged small result as a long shot of only mild blur."""
    to_small = pixel_scaling(blurred.shape, small.shape)
    sharpness = _sharpness(small, fused)
    scale = (1 / to_small.diagonal()[:2]).astype(np.float32)

    def fuse_window(window: Window) -> Array:
        positions = pixel_positions(window)
        x, y = cv2.split(cv2.transform(positions, to_small[:2]))

        def enlarged(field: Array, method: int = cv2.INTER_LINEAR) -> Array:
            return cv2.remap(field, x, y, method, borderMode=cv2.BORDER_REPLICATE)

        finest = blurred[window] - enlarged(small, cv2.INTER_CUBIC)
        base = enlarged(fused, cv2.INTER_CUBIC) + masked(finest, enlarged(sharpness))
        warped, valid = guide.at(positions + enlarged(flow.shift) * scale)
        log_uncertainty = np.minimum(enlarged(flow.log_uncertainty), FULL_SIZE_LOG_UNCERTAINTY)
        return _where_it_matters(blurred[window], _merge(base, warped, valid, log_uncertainty)[0])

    return map_tiles(fuse_window, blurred.shape, TILE_SIDE, TILE_MARGIN, progress, "fusing")
