"""Doing no harm: is the picture sharp already, and is the estimated kernel believable?"""

import logging
import math
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from deblur_cli.analysis.noise import white_noise
from deblur_cli.blind.cost import SparsityCost, mean_cost, taper
from deblur_cli.blind.scene import Crop, Scene
from deblur_cli.blind.uniform.search import Candidate
from deblur_cli.blind.zero_correlation import FrameZeros
from deblur_cli.core.arrays import Array
from deblur_cli.core.kernels import identity_kernel, pruned, rescaled, spread
from deblur_cli.core.pyramid import STEP

log = logging.getLogger(__name__)

Verdict = Literal["sharp", "credible", "doubtful"]

CROPS = 4
CELL = 48
# A cell's edges are clear if they rise this far, and by this many deviations of the noise.
LEAST_RISE = 0.12
LEAST_RISE_TO_NOISE = 15
CLIPPED_DISTANCE = 5
# A picture is as sharp as this share of its cells: the rest may be out of focus on purpose.
SHARPEST_SHARE = 0.07
FEWEST_CELLS = 3
# Edge widths that no blur leaves, that few blurs leave, and that only blur leaves.
CRISP, FINE, BLURRED = 1.2, 1.4, 1.9
# A part in focus may be this soft, if most of the picture is softer by this much.
NEARLY_FINE, FOCUS_GAP = 1.6, 0.75
# The spread, in pixels, of the kernel that a good lens leaves in a picture of one megapixel.
LENS_SPREAD = 1.1
# How far a kernel's cost must lie below that of no blur.
LEAST_GAIN = 0.01
# Fine print gains little even from the right kernel, but a sharp part loses far more than this.
LEAST_GAIN_IF_FINE = -0.1
# A correlation of the spectrum's zeros that chance does not give.
CLEAR_IMPRINT = 0.27
CLEAR_IMPRINT_IF_FINE = 0.45
# Narrower kernels have too few zeros to leave one.
WIDE_SPREAD = 3.0


class Sharpness:
    """The widths of the edges in a scene's best crops, measured with no kernel involved."""

    def __init__(self, scene: Scene) -> None:
        self._crops = scene.crops(0, 0, CROPS)
        self._cells = [_edge_widths(crop) for crop in self._crops]

    @cached_property
    def width(self) -> float:
        """That of the sharpest part: infinite if there are no clear edges."""
        widths = np.sort(np.concatenate(self._cells, axis=None))
        rank = max(FEWEST_CELLS, int(SHARPEST_SHARE * np.isfinite(widths).sum()))
        return float(widths[min(rank, (len(widths) + 1) // 2) - 1])

    def has_fine_part(self, fineness: float) -> bool:
        """Are some edges fine, or nearly so and far finer than most, as in a shallow focus?"""
        if self.width >= NEARLY_FINE * fineness:
            return False
        widths = np.concatenate(self._cells, axis=None)
        usual = float(np.median(widths[np.isfinite(widths)]))
        return self.width < FINE * fineness or usual - self.width > FOCUS_GAP

    def sharpest_judges(self) -> list[SparsityCost]:
        """Judges that see only the sharpest part."""
        costs_on = []
        for crop, cells in zip(self._crops, self._cells, strict=True):
            chosen = (cells <= self.width).astype(np.float32)
            if chosen.any():
                weights = cv2.resize(chosen, crop.grey.shape[::-1], interpolation=cv2.INTER_NEAREST)
                costs_on.append(SparsityCost(crop, weights * taper(crop)))
        return costs_on


def judge_kernel(
    scene: Scene, candidate: Candidate, sharpness: Sharpness, guided: bool = False
) -> Verdict:
    """What to make of the best candidate.

    `sharpness` is that of the encoded values. A search that the user `guided` needs less proof.
    """
    kernel, level = candidate.kernel, candidate.level
    # Finer pixels show more of the lens.
    fineness = max(1, math.prod(scene.shape) / 1e6) ** 0.1
    if level == 0 and spread(pruned(kernel, 0.08, 0.05)) < LENS_SPREAD * fineness:
        return "doubtful" if BLURRED * fineness < sharpness.width < np.inf else "sharp"
    correlation = FrameZeros(scene, candidate.poses(scene)).correlation(candidate.poses(scene))
    log.debug(
        "the sharpest edges are %.2f wide; the spectral-zero correlation matches at %.2f",
        sharpness.width,
        correlation,
    )
    if sharpness.has_fine_part(fineness**0.6):
        # A blur that dwells on one point leaves fine edges too, but then it shows even at them.
        if correlation < CLEAR_IMPRINT_IF_FINE:
            return "sharp"
        local = _gain(sharpness.sharpest_judges(), candidate.at(0).kernel)
        return "credible" if local > LEAST_GAIN_IF_FINE else "sharp"
    if correlation > CLEAR_IMPRINT:
        return "credible"
    # A wide kernel with no zeros fits only a part of the frame, and would wreck the rest.
    if spread(kernel) > WIDE_SPREAD and not guided:
        return "doubtful"
    # A noisy or soft picture shows what a kernel is worth better at half size.
    for coarser in (2, 0):
        smaller = rescaled(kernel, STEP**-coarser) if coarser else kernel
        crops = scene.crops(level + coarser, max(smaller.shape), 2)
        gain = _gain([SparsityCost(crop) for crop in crops], smaller)
        log.debug("the kernel gains %.3f over no blur", gain)
        if gain > LEAST_GAIN:
            return "credible"
    return "doubtful"


def _gain(costs_on: list[SparsityCost], kernel: Array) -> float:
    return mean_cost(costs_on, identity_kernel()) - mean_cost(costs_on, kernel)


def _edge_widths(crop: Crop) -> Array:
    """Per cell, the steepest rise over 6 pixels divided by that over 2, in the worst direction.

    That is 1 for a perfect step and 3 for a long ramp; infinite if some direction has no edge.
    """
    rows, columns = (max(1, side // CELL) for side in crop.grey.shape)
    height, width = len(crop.grey) // rows * rows, crop.grey.shape[1] // columns * columns
    trusted = crop.trust(CLIPPED_DISTANCE)[:height, :width] > 0.99
    noise = white_noise(crop.grey)
    padded = np.pad(crop.grey, 3, "edge")

    def steepest(down: int, across: int) -> Array:
        ahead = padded[3 + down :, 3 + across :][:height, :width]
        behind = padded[3 - down :, 3 - across :][:height, :width]
        bands = (cv2.absdiff(ahead, behind) * trusted).reshape(rows, -1, width).max(axis=1)
        cells: Array = bands.reshape(rows, columns, -1).max(axis=2)
        return cells

    directions = ((0, 1), (1, 0), (1, 1), (1, -1))
    near = np.array([steepest(down, across) for down, across in directions])
    far = np.array([steepest(3 * down, 3 * across) for down, across in directions])
    clear = far.min(axis=0) > max(LEAST_RISE, LEAST_RISE_TO_NOISE * noise)
    return np.where(clear, (far / np.maximum(near - noise, 1e-6)).max(axis=0), np.inf)
