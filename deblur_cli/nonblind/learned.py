"""The learned image prior: splitting steps whose proximal step is a small network."""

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
)
from deblur_cli.networks.runtime import network_constant, run_network
from deblur_cli.nonblind.highlights import recover_highlights
from deblur_cli.nonblind.tile import Tile
from deblur_cli.settings.nonblind import NonblindSettings

# On the second filter's penalty: whole pictures measure best with less than training crops do.
CAUTION = 0.72
CHECKERBOARD = 0.0012
# How much the search for clipped highlights magnifies noise, whose peaks must not pass for lights.
ROUGH_NOISE_GAIN = 60
GRAIN_PENALTY = Penalty(gradient=0.005, intensity=0.01)


def restore_learned(tile: Tile, settings: NonblindSettings) -> Array:
    operator, grid = tile.operator, tile.operator.grid
    curvature = LINEAR_CURVATURE if tile.tone == "linear" else ENCODED_CURVATURE
    observed, latent = _start(tile)
    # How much a change of light shows.
    lifted = np.maximum(1 + curvature * tile.light, 0.1)
    slope = curvature / (2 * ((1 + curvature) ** 0.5 - 1)) / np.sqrt(lifted)
    memory = np.zeros((MEMORY_WIDTH, grid.shape[0] // 2, grid.shape[1] // 2), np.float32)
    # Noise beyond the white kind is JPEG's or the kernel's error, and calls for smaller steps.
    excess = ((tile.noise + NOISE_OFFSET) / (tile.white_noise + NOISE_OFFSET)) ** 0.25
    for step in range(PRIOR_STAGES):
        residual = ((tile.light if step else observed) - operator.forward(latent)) * tile.inside
        if step:
            np.maximum(residual, 0, out=residual, where=tile.clipped)
        visible = residual * slope
        unexplained = float(np.abs(grid.crop(visible)).mean())
        levels = np.array([tile.white_noise + NOISE_OFFSET, unexplained + NOISE_OFFSET / 2])
        levels *= np.array([1, excess]) * max(1, settings.smoothness)
        network = f"prior{step}"
        penalties = network_constant(network, "penalties") * (levels**2 * (1, CAUTION))[:, None]
        weak, strong = (operator.wiener(residual, Penalty(*row)) for row in penalties.tolist())
        stacks = {"latent": latent, "weak": weak, "strong": strong, "residual": visible}
        previous = latent
        latent, memory = run_network(
            network,
            **{name: np.broadcast_to(stack, (3, *grid.shape)) for name, stack in stacks.items()},
            seen=tile.inside[None],
            levels=levels[:, None, None],
            curvature=np.full((1, 1, 1), curvature),
            memory=memory,
        )
        if len(residual) == 1:
            latent = latent.mean(axis=0, keepdims=True)
    if tile.tone == "linear" and tile.clipped.any():
        # The last step, which no residual checks, tends to dim and tint what should stay white.
        lost = np.maximum(np.minimum(previous, 1) - latent, 0)
        latent = latent + lost * np.clip((previous - 0.7) / 0.35, 0, 1)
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


def _start(tile: Tile) -> tuple[Array, Array]:
    """The observed light with clipped pixels filled in, and the first latent image."""
    grid = tile.operator.grid
    observed = grid.extend(grid.crop(tile.light))
    rough = recover_highlights(tile)
    if rough is None:
        return observed, observed
    np.maximum(observed, tile.operator.forward(rough), out=observed, where=tile.clipped)
    # Light beyond white starts where it belongs: a linear filter would ring around it.
    excess = np.maximum(rough - 1 - ROUGH_NOISE_GAIN * tile.white_noise, 0)
    return observed, observed + excess - tile.operator.forward(excess)
