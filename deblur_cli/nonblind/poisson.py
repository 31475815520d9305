"""Measured light, such as stars or fluorescence: photons above a background, and never fewer.

This is Richardson-Lucy, which keeps flux, with momentum and a little of Good's roughness penalty.
It stops where it best predicts pixels that it was not shown.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from deblur_cli.analysis.noise import white_noise
from deblur_cli.core.arrays import Array, resize
from deblur_cli.core.blur import Blur, blur_reach
from deblur_cli.core.filling import softened
from deblur_cli.core.grid import Grid, from_planes, to_planes
from deblur_cli.core.operators.varying import blur_operator
from deblur_cli.core.progress import Progress
from deblur_cli.core.srgb import Tone, to_encoded, to_linear
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.nonblind.result import NonblindResult
from deblur_cli.nonblind.tile import tiling_for
from deblur_cli.settings.nonblind import NonblindSettings

MOST_ROUNDS, PATIENCE = 80, 8
HELD_BACK = 0.08
# The background is the darkest mean over squares of the first side, within the second in pixels,
# or within this many widths of the kernel.
PATCH, NEIGHBOURHOOD, NEIGHBOURHOOD_KERNELS = 16, 96, 3
ROUGHNESS = 0.003
# Light of under this many deviations of the noise is kept far smoother, or it breaks into specks.
FAINT, FAINT_ROUGHNESS = 1.0, 0.2
# In deviations of the background's noise: the least light, at the start and ever; and the light
# under which steps are damped, since their ratio is all noise there.
FIRST_LIGHT, LEAST_LIGHT, DAMPING = 0.05, 1e-3, 1.0
# More pixels than this at the very peak were clipped.
MOST_PEAKS = 3


@dataclass(frozen=True)
class Background:
    """Of one plane: its level (H, W), its noise, and the value from which it is clipped."""

    level: Array
    noise: float
    ceiling: float

    @classmethod
    def of(cls, plane: Array, reach: int) -> Self:
        peak, span = float(plane.max()), float(np.ptp(plane)) or 1.0
        coarse = resize(plane, tuple(-(-side // PATCH) for side in plane.shape))
        side = max(NEIGHBOURHOOD, NEIGHBOURHOOD_KERNELS * (2 * reach + 1)) // PATCH | 1
        darkest = cv2.blur(cv2.erode(coarse, np.ones((side, side), np.uint8)), (side, side))
        ceiling = peak if np.count_nonzero(plane == peak) > MOST_PEAKS else np.inf
        return cls(
            cv2.resize(darkest, plane.shape[::-1]), max(white_noise(plane), 1e-5 * span), ceiling
        )


def restore_poisson(
    image: Array, known: Array | None, blur: Blur, settings: NonblindSettings, progress: Progress
) -> NonblindResult:
    """Channel by channel. The values are taken for light, unless the tone is set to linear."""
    tone: Tone = "linear" if settings.tone == "linear" else "encoded"
    planes, reach = (
        to_planes(to_linear(image) if tone == "linear" else image),
        max(blur_reach(blur)),
    )
    grounds = [Background.of(plane, reach) for plane in planes]
    seen = np.ones(image.shape[:2], np.float32) if known is None else known

    def restore_window(window: Window) -> Array:
        parts = (
            (plane[window], seen[window], ground)
            for plane, ground in zip(planes, grounds, strict=True)
        )
        return from_planes(
            np.array([_restore(*p, blur, window, settings.smoothness) for p in parts])
        )

    light = map_tiles(restore_window, image.shape, *tiling_for(reach), progress, "restoring")
    sharp = to_encoded(light) if tone == "linear" else light
    return NonblindResult(sharp, tone, grounds[len(grounds) // 2].noise, "poisson")


def _restore(
    pixels: Array, known: Array, ground: Background, blur: Blur, window: Window, smoothness: float
) -> Array:
    """`pixels` and `known` (H, W) are the part `window` of the plane that `ground` describes."""
    grid = Grid.around(pixels.shape, tuple(2 * reach + 1 for reach in blur_reach(blur)))
    operator = blur_operator(blur, grid, origin=(window[0].start, window[1].start))
    seen = grid.pad((pixels - ground.level[window]) / np.float32(ground.noise))
    is_clipped, inside = grid.embed(pixels >= ground.ceiling) > 0, grid.embed(known)
    is_held = np.random.default_rng(0).random(grid.shape, np.float32) < HELD_BACK
    shown, held = inside * ~is_held / np.float32(1 - HELD_BACK), np.flatnonzero(inside * is_held)

    light = previous = best = np.maximum(softened(seen, 1), FIRST_LIGHT)
    variance = 1 + light.ravel()[held] / 10
    faintness = 1 / (1 + np.square(softened(seen, 1.5) / FAINT))
    weight = smoothness**2 * (ROUGHNESS / np.sqrt(1 + light) + FAINT_ROUGHNESS * faintness)

    def step(light: Array, trust: Array) -> tuple[Array, Array]:
        predicted = operator.forward(light)
        residual = seen - predicted
        np.maximum(residual, 0, out=residual, where=is_clipped)
        change = operator.adjoint(residual * trust / (np.maximum(predicted, 0) + DAMPING))
        root = np.sqrt(light)
        stepped = light * (1 + change) + weight * root * (cv2.Laplacian(root, -1) + 4 * root)
        return np.maximum(stepped / (1 + 4 * weight), LEAST_LIGHT), residual

    errors: list[float] = []
    for round_ in range(MOST_ROUNDS):
        ahead = light * np.clip(light / previous, 0.5, 2) ** np.float32(round_ / (round_ + 3))
        previous, (light, residual) = light, step(ahead, shown)
        errors.append(float(np.sum(residual.ravel()[held] ** 2 / variance)))
        best = previous if errors[-1] <= min(errors) else best
        if round_ - np.argmin(errors) >= PATIENCE:
            break
    # A last step with every pixel sets each source's flux. What the floor added goes back evenly.
    light = step(best, inside)[0]
    residual = (seen - operator.forward(light)) * inside * ~is_clipped
    light += softened(residual, NEIGHBOURHOOD / 4) / (softened(inside, NEIGHBOURHOOD / 4) + 1e-3)
    return np.asarray(ground.level[window] + ground.noise * grid.crop(light))
