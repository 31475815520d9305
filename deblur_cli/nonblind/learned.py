"""The learned image prior: splitting steps whose proximal step is a small network."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.operators.uniform import Penalty
from deblur_cli.core.srgb import to_encoded
from deblur_cli.networks.constants import (
    ENCODED_CURVATURE,
    LINEAR_CURVATURE,
    MEMORY_WIDTH,
    NOISE_OFFSET,
    PRIOR_STAGES,
    STRONG_PENALTY_FACTOR,
)
from deblur_cli.networks.runtime import network_constant, run_network
from deblur_cli.nonblind.glare import without_glare
from deblur_cli.nonblind.highlights import recover_highlights
from deblur_cli.nonblind.tile import Tile
from deblur_cli.settings.nonblind import NonblindSettings

# Detail of less than this amplitude is taken for the networks' checkerboard artefact.
CHECKERBOARD = 0.0012
# How much the search for clipped highlights magnifies noise, whose peaks must not pass for lights.
ROUGH_NOISE_GAIN = 60
GRAIN_PENALTY = Penalty(gradient=0.005, intensity=0.01)


class Start(NamedTuple):
    """What the stages begin with, in the engine and in training. Stacks are shaped as the tile."""

    filled: Array  # the observed light, with clipped pixels filled in
    latent: Array
    slope: Array  # how much a change of light shows
    curvature: float
    noise: float
    # Noise beyond the white kind is JPEG's or the kernel's error, and calls for smaller steps.
    excess_noise: float

    @classmethod
    def of(cls, tile: Tile) -> Start:
        grid = tile.operator.grid
        filled = latent = grid.extend(grid.crop(tile.light))
        if (rough := recover_highlights(tile)) is not None:
            np.maximum(filled, tile.operator.forward(rough), out=filled, where=tile.clipped)
            # Light beyond white starts where it belongs: a linear filter would ring around it.
            beyond = np.maximum(rough - 1 - ROUGH_NOISE_GAIN * tile.white_noise, 0)
            latent = filled + beyond - tile.operator.forward(beyond)
        curvature = LINEAR_CURVATURE if tile.tone == "linear" else ENCODED_CURVATURE
        lifted = np.maximum(1 + curvature * tile.light, 0.1)
        slope = curvature / (2 * ((1 + curvature) ** 0.5 - 1)) / np.sqrt(lifted)
        noise = tile.white_noise + NOISE_OFFSET
        excess = ((tile.noise + NOISE_OFFSET) / noise) ** 0.25
        return cls(filled, latent, slope, curvature, noise, excess)


def run_stages(tile: Tile, smoothness: float = 1.0) -> Iterator[Array]:
    """Each stage's latent image, a stack in the values of `tile.light`."""
    operator, grid, start = tile.operator, tile.operator.grid, Start.of(tile)
    latent = start.latent
    memory = np.zeros((MEMORY_WIDTH, grid.shape[0] // 2, grid.shape[1] // 2), np.float32)
    for stage in range(PRIOR_STAGES):
        observed = tile.light if stage else start.filled
        residual = (observed - operator.forward(latent)) * tile.inside
        if stage:
            np.maximum(residual, 0, out=residual, where=tile.clipped)
        visible = residual * start.slope
        unexplained = float(np.mean(np.abs(visible) * tile.smeared) / (tile.smeared.mean() + 1e-9))
        levels = np.array([start.noise, unexplained + NOISE_OFFSET / 2])
        levels *= np.array([1, start.excess_noise]) * max(1, smoothness)
        network = f"prior{stage}"
        factors = levels**2 * (1, STRONG_PENALTY_FACTOR)
        penalties = network_constant(network, "penalties") * factors[:, None]
        weak, strong = operator.wieners(residual, [Penalty(*row) for row in penalties.tolist()])
        stacks = {"latent": latent, "weak": weak, "strong": strong, "residual": visible}
        latent, memory = run_network(
            network,
            **{name: np.broadcast_to(stack, (3, *grid.shape)) for name, stack in stacks.items()},
            seen=tile.inside[None],
            levels=levels[:, None, None],
            curvature=np.full((1, 1, 1), start.curvature),
            memory=memory,
        )
        if len(residual) == 1:
            latent = latent.mean(axis=0, keepdims=True)
        yield latent


def restore_learned(tile: Tile, settings: NonblindSettings) -> Array:
    previous, latent = deque(run_stages(tile, settings.smoothness), maxlen=2)
    if tile.tone == "linear" and tile.clipped.any():
        # The last stage, which no residual checks, tends to dim and tint what should stay white.
        lost = np.maximum(np.minimum(previous, 1) - latent, 0)
        latent = latent + lost * np.clip((previous - 0.7) / 0.35, 0, 1)
    if tile.tone == "linear":
        latent = without_glare(tile, latent)
    if settings.smoothness < 1:
        latent = latent + (1 - settings.smoothness) * _grain(tile, latent)
    sharp = to_encoded(latent) if tile.tone == "linear" else latent
    return np.array([_without_checkerboard(plane) for plane in sharp])


def _without_checkerboard(plane: Array) -> Array:
    """Remove the faint pattern that the networks' stride leaves; real detail is far stronger."""
    smooth = cv2.GaussianBlur(plane, (5, 5), 0)
    detail = plane - smooth
    strength = cv2.blur(detail * detail, (5, 5)) ** 2
    cleaned: Array = smooth + detail * (strength / (strength + CHECKERBOARD**4))
    return cleaned


def _grain(tile: Tile, latent: Array) -> Array:
    """What the data hold and the prior left out: the faintest detail, and noise."""
    residual = (tile.light - tile.operator.forward(latent)) * tile.inside * ~tile.clipped
    return tile.operator.wiener(residual, GRAIN_PENALTY)
