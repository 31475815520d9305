"""Coarse to fine: alternate between the latent image and the kernel at each scale."""

import cv2
import numpy as np

from deblur_cli.blind.kernel_fit import kernel_system
from deblur_cli.blind.latent import latent_image, salient_edges
from deblur_cli.core.arrays import Array, resize
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.grid import Grid, gradient
from deblur_cli.core.kernels import identity_kernel, pruned, recentred, rescaled
from deblur_cli.core.noise import estimate_noise
from deblur_cli.core.operators import UniformBlur
from deblur_cli.core.pyramid import STEP, Pyramid
from deblur_cli.settings.blind import BlindSettings


def estimate_kernel(grey: Array, settings: BlindSettings, terms: Terms) -> Array:
    """The kernel of a grey picture, centred, and no wider than `settings.kernel_size`."""
    edges = cv2.magnitude(*gradient(resize(grey, (96, 96))))[:-1, :-1]
    pyramid = Pyramid(grey * (0.15 / (float(np.percentile(edges, 95)) + 1e-6)))
    noise = estimate_noise(pyramid[0])
    kernel, weight = identity_kernel(), 4 * settings.lambda_
    for level in range(max(0, int(np.log2(grey.size / 50**2))), -1, -1):
        picture = pyramid[level]
        widest = int((settings.kernel_size or 0.3 * min(grey.shape)) / STEP**level) + 1
        for _ in range(5):
            kernel = recentred(kernel, 3 + max(kernel.shape) // 14, max(widest, 3))
            grid = Grid.around(picture.shape, kernel.shape)
            padded, known = grid.pad(picture), grid.embed(np.ones_like(picture)) > 0
            now = settings.model_copy(update={"lambda_": max(weight, 10 * noise**2 / 2**level)})
            latent = latent_image(UniformBlur(kernel, grid), padded, now)
            system = kernel_system(latent, salient_edges(latent, now), padded, known, kernel, terms)
            kernel = pruned(system.solve(kernel, settings.gamma), 0.05, 0.03)
            weight = max(weight / 1.1, settings.lambda_ / 2)
        if level:
            kernel = pruned(rescaled(kernel, STEP), 0.02, 0)
    return recentred(kernel)
