"""The learned image prior: splitting stages whose proximal step is a small network.

Fine detail is nearly all brightness, so only that is deconvolved in full, and the colours at half
the size. The first stages, which settle the borders and the highlights, need only the colours.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.operators.uniform import Penalty
from deblur_cli.core.srgb import to_encoded
from deblur_cli.networks.constants import (
    ENCODED_CURVATURE,
    HALF_SIZE_STAGES,
    LINEAR_CURVATURE,
    MEMORY_WIDTH,
    NOISE_OFFSET,
    PRIOR_STAGES,
)
from deblur_cli.networks.runtime import network_constant, run_network
from deblur_cli.nonblind.glare import without_glare
from deblur_cli.nonblind.highlights import recover_highlights
from deblur_cli.nonblind.tile import Tile
from deblur_cli.settings.nonblind import NonblindSettings

# How much the search for clipped highlights magnifies noise, whose peaks must not pass for lights.
ROUGH_NOISE_GAIN = 30
GRAIN_PENALTY = Penalty(gradient=0.005, intensity=0.01)


@dataclass(frozen=True)
class Start:
    """What the stages begin with, in the engine and in training."""

    colours: Tile
    brightness: Tile
    filled: Array  # the light of `colours`, with clipped pixels filled in
    latent: Array
    curvature: float
    noise: float
    # Noise beyond the white kind is JPEG's or the kernel's error, and calls for smaller steps.
    excess_noise: float

    @classmethod
    def of(cls, tile: Tile) -> Self:
        colours = tile.halved()
        filled = latent = colours.light
        if (rough := recover_highlights(colours)) is not None:
            forward = colours.operator.forward
            filled = np.where(colours.clipped, np.maximum(filled, forward(rough)), filled)
            # Light beyond white starts where it belongs: a linear filter would ring around it.
            beyond = np.maximum(rough - 1 - ROUGH_NOISE_GAIN * tile.white_noise, 0)
            latent = filled + beyond - forward(beyond)
        curvature = LINEAR_CURVATURE if tile.tone == "linear" else ENCODED_CURVATURE
        noise = tile.white_noise + NOISE_OFFSET
        excess = ((tile.noise + NOISE_OFFSET) / noise) ** 0.25
        return cls(colours, tile.brightness(), filled, latent, curvature, noise, excess)


class DataStep:
    """What the data say about a latent image of one tile."""

    def __init__(self, tile: Tile, start: Start) -> None:
        self._tile, self._start, curvature = tile, start, start.curvature
        lifted = np.maximum(1 + curvature * tile.light, 0.1)
        # How much a change of light shows.
        self._slope = curvature / (2 * ((1 + curvature) ** 0.5 - 1)) / np.sqrt(lifted)
        self._clipped = np.flatnonzero(tile.clipped)

    def __call__(self, latent: Array, penalties: Array) -> tuple[Array, float]:
        """(4, C, H, W): `latent`, its weakly and its strongly regularised correction, and the
        residual as it shows. Then the level of that residual."""
        tile, start = self._tile, self._start
        residual = tile.light - tile.operator.forward(latent)
        residual *= tile.inside
        residual.flat[self._clipped] = residual.flat[self._clipped].clip(0)
        visible = residual * self._slope
        total = sum(cv2.norm(plane * tile.smeared, cv2.NORM_L1) for plane in visible) / len(visible)
        unexplained = total / (float(tile.smeared.sum()) + 1e-9) + NOISE_OFFSET / 2
        levels = np.array([[start.noise], [unexplained * start.excess_noise]])
        rows = (penalties * levels**2).tolist()
        weak, strong = (tile.operator.wiener(residual, Penalty(*row)) for row in rows)
        return np.array([latent, weak, strong, visible]), float(levels[1, 0])


def run_stages(tile: Tile, smoothness: float = 1.0) -> Iterator[Array]:
    """Each stage's colours, in the values of `tile.light`. Only the last are of the full size."""
    start = Start.of(tile)
    if smoothness > 1:
        noise, excess = start.noise * smoothness, start.excess_noise * smoothness
        start = replace(start, noise=noise, excess_noise=excess)
    half, colours = start.colours, start.latent
    first = replace(half, light=start.filled, clipped=np.zeros(0, bool))
    colour_step, brightness_step = DataStep(half, start), DataStep(start.brightness, start)
    shape = half.operator.grid.shape
    feed = {
        "flags": np.array([half.inside, *np.broadcast_to(half.clipped, (3, *shape))]),
        "curvature": np.full((1, 1, 1), start.curvature),
        "memory": np.zeros((MEMORY_WIDTH, shape[0] // 2, shape[1] // 2), np.float32),
    }
    for stage in range(PRIOR_STAGES):
        network = f"prior{stage}"
        penalties = np.array(network_constant(network, "penalties"))
        step = colour_step if stage else DataStep(first, start)
        planes, level = step(colours, penalties[0])
        feed["colours"] = np.broadcast_to(planes, (4, 3, *shape)).reshape(12, *shape)
        levels = [start.noise, level, level]
        if stage == HALF_SIZE_STAGES:
            brightness = cv2.resize(colours.mean(axis=0), None, fx=2, fy=2)[None]
        if stage >= HALF_SIZE_STAGES:
            planes, levels[2] = brightness_step(brightness, penalties[1])
            feed["brightness"] = planes[:, 0]
        conditions = np.array([*np.log(levels), tile.on_white])[:, None, None]
        colours, *others = run_network(network, conditions=conditions, **feed)
        if len(tile.light) == 1:
            colours = colours.mean(axis=0, keepdims=True)
        if others:
            feed["memory"], brightness = others[0], others[-1]
        yield colours


def restore_learned(tile: Tile, settings: NonblindSettings) -> Array:
    *_, latent = run_stages(tile, settings.smoothness)
    if tile.tone == "linear":
        latent = without_glare(tile, latent)
    if settings.smoothness < 1:
        latent = latent + (1 - settings.smoothness) * _grain(tile, latent)
    return to_encoded(latent) if tile.tone == "linear" else latent


def _grain(tile: Tile, latent: Array) -> Array:
    """What the data hold and the prior left out: the faintest detail, and noise."""
    residual = (tile.light - tile.operator.forward(latent)) * tile.inside * ~tile.clipped
    return tile.operator.wiener(residual, GRAIN_PENALTY)
