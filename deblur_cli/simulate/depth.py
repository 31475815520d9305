"""Scenes with depth, through a wide aperture: slanted layers, each blurred by its distance."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, masked
from deblur_cli.core.fourier import Shape
from deblur_cli.core.kernels import lens_kernel
from deblur_cli.core.srgb import Tone, to_linear
from deblur_cli.simulate import graphics
from deblur_cli.simulate.blur import convolve
from deblur_cli.simulate.everyday import Sources, draw_scene, lit_scene
from deblur_cli.simulate.graphics import Rng, log_uniform, smooth_field
from deblur_cli.simulate.processing import Camera

# A layer's blur is interpolated between disks whose radii differ by this factor.
RADIUS_STEP = 1.3
SMALLEST_RADIUS = 0.5
FOCUSED_SHARE = 0.22


@dataclass(frozen=True)
class DepthShot:
    """`lost` is what the defocus took from `blurred`. `radius` (H, W) is that of its disks."""

    blurred: Array
    lost: Array
    radius: Array


def depth_shot(rng: Rng, sources: Sources, shape: Shape, widest: float) -> DepthShot:
    """Up to three layers, with disks of a radius up to about `widest`."""
    tone: Tone = "linear" if rng.random() < 0.9 else "encoded"
    is_night = tone == "linear" and rng.random() < 0.08
    lens = log_uniform(rng, 0.04, 0.4), rng.normal(0, 0.3)
    sharp, blurred = np.zeros((2, *shape, 3), np.float32)
    radii = np.zeros(shape, np.float32)
    for layer in range(rng.choice([1, 1, 2, 2, 3])):
        light, is_drawn = draw_scene(rng, sources, shape)
        if tone == "linear":
            light = to_linear(light) if is_drawn else lit_scene(rng, to_linear(light), is_night)
        opacity = _foreground(rng, shape) if layer else np.ones(shape, np.float32)
        radius = _radii(rng, shape, widest)
        spread = _defocused(np.dstack([masked(light, opacity), opacity]), radius, *lens)
        blurred = masked(blurred, 1 - spread[..., 3]) + spread[..., :3]
        sharp += masked(light - sharp, opacity)
        radii += spread[..., 3] * (radius - radii)
    camera = Camera.draw(rng, tone, is_night, False)
    if rng.random() < 0.5:  # a picture that was reduced has lost most of its noise
        camera = replace(camera, noise=log_uniform(rng, 0.001, 0.006), grain=0, denoising=0)
    sharp, clean = (camera.develop(light, None).clip(0, 1) for light in (sharp, blurred))
    return DepthShot(camera.store(camera.develop(blurred, rng)), sharp - clean, radii)


def _radii(rng: Rng, shape: Shape, widest: float) -> Array:
    if rng.random() < FOCUSED_SHARE:
        return np.zeros(shape, np.float32)
    radius = np.exp(rng.triangular(*np.log([0.8, 0.3 * widest, widest])))
    slant = smooth_field(rng, shape, 2) * log_uniform(rng, 0.01, 0.4)
    return np.asarray(np.abs(radius * (1 + slant)).clip(0, widest), np.float32)


def _foreground(rng: Rng, shape: Shape) -> Array:
    """The opacity of a subject, or of thin things: twigs, wires, a fence."""
    if rng.random() < 0.7:
        return graphics.silhouette(rng, shape)
    opacity = np.zeros(shape, np.uint8)
    for _ in range(rng.integers(1, 12)):
        path = rng.uniform(0, shape) + rng.normal(0, shape[0] / 3, (3, 2)).cumsum(axis=0)
        width = round(log_uniform(rng, 1, 12))
        cv2.polylines(opacity, [path.astype(np.int32)], False, (255,), width, cv2.LINE_AA)
    return opacity / np.float32(255)


def _defocused(light: Array, radius: Array, softness: float, rim: float) -> Array:
    steps = np.log(np.maximum(radius / SMALLEST_RADIUS, 1)) / float(np.log(RADIUS_STEP))
    total = np.zeros_like(light)
    for step in range(int(steps.min()), int(np.ceil(steps.max())) + 1):
        kernel = lens_kernel(SMALLEST_RADIUS * RADIUS_STEP**step, softness, rim)
        total += masked(convolve(light, kernel), np.maximum(1 - np.abs(steps - step), 0))
    return total
