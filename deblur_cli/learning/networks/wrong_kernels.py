"""Kernels as a search may get them wrong, and what each error costs."""

import cv2
import numpy as np
import torch
from scipy import fft

from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import kernel_at
from deblur_cli.core.kernels import normalised, pruned, recentred, rescaled, spread
from deblur_cli.learning.networks.blurs import spoil
from deblur_cli.simulate.everyday import draw_blur
from deblur_cli.simulate.graphics import Rng, log_uniform, smooth_field

WIDEST = 71
GRID = 96
_OMEGA = 2 * np.pi * fft.fftfreq(GRID).astype(np.float32)
_SLOPE = 4 * (np.sin(_OMEGA[:, None] / 2) ** 2 + np.sin(_OMEGA / 2) ** 2)
# A photograph's spectrum behind an ordinary lens, the noise beside it, and the error of any result.
_SIGNAL = np.exp(-0.3 * _SLOPE) / (_SLOPE + 0.01)
NOISE, LEAST_ERROR = 0.002, 0.012


def wrong_kernel(rng: Rng, truth: Array) -> Array:
    """Anything from the truth itself to another blur altogether."""
    kind, size = rng.random(), spread(truth)
    if kind < 0.1:
        sigma = 0.35 + (size + 0.6) * log_uniform(rng, 0.08, 1.2)
        profile = cv2.getGaussianKernel(2 * int(3 * sigma) + 1, sigma, cv2.CV_32F)
        kernel = np.outer(profile, profile)
    elif kind < 0.2 or size < 0.3:
        extent = 3.3 * size * log_uniform(rng, 0.3, 1.6) if size else log_uniform(rng, 1, 25)
        kernel = kernel_at(draw_blur(rng, (1, 1), extent, 0)[0], np.s_[0:1, 0:1])
    elif kind < 0.3:
        return truth
    else:
        kernel = truth
    for _ in range(rng.integers(kernel is truth, 3)):
        kernel = _damaged(rng, recentred(kernel, 0, WIDEST), log_uniform(rng, 0.12, 1.3))
    return recentred(pruned(kernel, 0.005, 0), 0, WIDEST)


def _damaged(rng: Rng, kernel: Array, severity: float) -> Array:
    side = max(*kernel.shape, 7) * 5 // 8 * 2 + 7
    kernel = np.pad(kernel, [((side - length) // 2,) * 2 for length in kernel.shape])
    kind = rng.integers(8)
    if kind < 3:
        batch = torch.tensor(kernel)[None, None]
        return np.asarray(spoil(batch, torch.full((1, 1, 1, 1), 1.5 * severity))[0, 0].cpu())
    if kind == 3:
        return rescaled(kernel, float(np.exp(rng.normal(-0.1, 0.25) * severity)))
    if kind == 4:
        turn = cv2.getRotationMatrix2D((side // 2,) * 2, rng.normal(0, 20) * severity, 1)
        return normalised(cv2.warpAffine(kernel, turn, (side, side)))
    if kind == 5:  # a part of the path is lost
        return normalised(kernel * np.exp(1.5 * severity * smooth_field(rng, kernel.shape, 5)))
    if kind == 6:  # a faint trail is lost, or a thick kernel is drawn as a tangle
        return normalised(pruned(kernel, min(0.4 * severity, 0.8), 0) ** (1 + severity))
    shift = rng.integers(-(side // 5), side // 5 + 1, 2)  # an echo, as regular print leaves
    return normalised(kernel + 0.4 * severity * np.roll(kernel, shift, (0, 1)))


def restoration_error(kernel: Array, truth: Array) -> float:
    """In dB, after a Wiener filter with `kernel` and at the best shift."""
    ours, true = (fft.fft2(_wrapped(k)) for k in (kernel, truth))
    change = ours.conj() * (1 - ours) / (np.abs(ours) ** 2 + NOISE / _SIGNAL)
    passed = (1 + change) * true
    match = fft.ifft2(np.pad(fft.fftshift(_SIGNAL * passed), GRID // 2), norm="forward")
    match = np.abs(match) / GRID**2
    row, column = np.unravel_index(match.argmax(), match.shape)
    peak = match[row, column]
    for line, at in ((match[row], column), (match[:, column], row)):
        before, top, after = line.take([at - 1, at, at + 1], mode="wrap")
        peak += (before - after) ** 2 / (8 * (2 * top - before - after) + 1e-9)
    error = np.mean(_SIGNAL * (1 + np.abs(passed) ** 2) + NOISE * np.abs(change) ** 2) - 2 * peak
    return float(10 * np.log10(max(error, 0) + LEAST_ERROR))


def _wrapped(kernel: Array) -> Array:
    kernel = recentred(kernel, 0, GRID - 1)
    plane = np.pad(kernel, [(0, GRID - side) for side in kernel.shape])
    return np.roll(plane, [-(side // 2) for side in kernel.shape], (0, 1))
