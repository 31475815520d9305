"""Dense alignment of the short shot with the mean pose of the blurred one, coarse to fine."""

from dataclasses import dataclass

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, resize, to_colour
from deblur_cli.core.grid import from_planes, to_planes
from deblur_cli.networks.constants import FIRST_LOG_UNCERTAINTY, PAIR_STRIDE
from deblur_cli.networks.runtime import run_padded
from deblur_cli.pair.guide import Guide, pixel_positions, whole


@dataclass(frozen=True)
class Flow:
    """`shift` (H, W, 2) and its expected error (H, W) are in pixels, before the guide's view."""

    shift: Array
    log_uncertainty: Array

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> Flow:
        return cls(
            np.zeros((*shape[:2], 2), np.float32), np.full(shape[:2], FIRST_LOG_UNCERTAINTY, "f4")
        )

    def resized(self, shape: tuple[int, ...]) -> Flow:
        scale = np.divide(shape[1::-1], self.log_uncertainty.shape[::-1], dtype=np.float32)
        shift, log_uncertainty = (
            cv2.resize(field, shape[1::-1]) for field in (self.shift, self.log_uncertainty)
        )
        return Flow(shift * scale, log_uncertainty + np.log(scale.mean()))


def network_inputs(
    blurred: Array, warped: Array, valid: Array, log_uncertainty: Array
) -> dict[str, Array]:
    shots = {"blurred": to_colour(blurred), "guide": to_colour(warped)}
    return {
        n: to_planes(a)
        for n, a in (shots | {"valid": valid, "log_uncertainty": log_uncertainty}).items()
    }


def align(blurred: Array, guide: Guide, reductions: tuple[int, ...], flow: Flow | None) -> Flow:
    """Improve `flow` once at each reduction of the shots' size."""
    guide = guide.developed()
    for reduction in reductions:
        shape = (-(-blurred.shape[0] // reduction), -(-blurred.shape[1] // reduction))
        flow = flow.resized(shape) if flow else Flow.none(shape)
        warped, valid = guide.resized(shape).at(pixel_positions(whole(shape)) + flow.shift)
        inputs = network_inputs(resize(blurred, shape), warped, valid, flow.log_uncertainty)
        shift, log_uncertainty = run_padded(
            "align", PAIR_STRIDE, flow=to_planes(flow.shift), **inputs
        )
        flow = Flow(np.ascontiguousarray(from_planes(shift)), log_uncertainty[0])
    assert flow is not None
    return flow
