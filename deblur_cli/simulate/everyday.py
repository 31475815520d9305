"""Everyday shots with their truth: what the blur map and the choice among blurs learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, masked, resize, to_grey
from deblur_cli.core.blur import kernel_at
from deblur_cli.core.fourier import Shape
from deblur_cli.core.kernels import (
    covariance,
    identity_kernel,
    lens_kernel,
    line_kernel,
    recentred,
    rescaled,
)
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.srgb import Tone, to_linear
from deblur_cli.simulate import graphics
from deblur_cli.simulate.blur import convolve, pose_blur
from deblur_cli.simulate.graphics import Rng, log_uniform, smooth_field
from deblur_cli.simulate.processing import Camera, draw_overlay
from deblur_cli.simulate.shake import shake_poses

CameraBlur = Array | PoseWeights


@dataclass(frozen=True)
class Sources:
    """Sharp 8-bit RGB photographs, and TrueType files."""

    photographs: Sequence[Array]
    fonts: Sequence[Path]


@dataclass(frozen=True)
class Shot:
    """Pictures are float32 (H, W, 3). `covariance` (H, W, 3) is each place's xx, xy and yy."""

    blurred: Array
    sharp: Array
    covariance: Array
    blur: CameraBlur  # of the whole frame, or of the ground behind a subject
    tone: Tone
    is_motion: bool
    subject_blur: Array | None
    cover: Array  # (H, W): the subject's opacity, as it was blurred
    outline: Array  # and as it is in the sharp picture
    overlay: Array  # the opacity of what was added after the exposure


def draw_scene(rng: Rng, sources: Sources, shape: Shape) -> tuple[Array, bool]:
    """A sharp scene, and whether it is drawn."""
    kind = rng.random()
    if kind < 0.12:
        return graphics.page(rng, shape, sources.fonts), True
    if kind < 0.14:
        return graphics.panels(rng, shape), True
    # Many photographs have a soft ground, which would pass for a sharp place.
    scene = max((_crop(rng, sources, shape) for _ in range(rng.choice([1, 3, 3]))), key=_fineness)
    if kind < 0.19:
        return graphics.pattern(rng, scene), True
    if kind < 0.25:
        scene += masked(graphics.clouds(rng, shape) - scene, 1 - graphics.silhouette(rng, shape))
    return scene, False


def _crop(rng: Rng, sources: Sources, shape: Shape) -> Array:
    photograph = sources.photographs[int(rng.integers(len(sources.photographs)))]
    photograph = photograph.swapaxes(0, 1) if rng.random() < 0.3 else photograph
    zoom = min(log_uniform(rng, 0.8, 2.5), *np.divide(photograph.shape[:2], shape))
    height, width = (round(side * max(zoom, 1)) for side in shape)
    short = [(0, max(0, n - m)) for n, m in zip((height, width, 3), photograph.shape, strict=True)]
    photograph = np.pad(photograph, short, "reflect") if np.any(short) else photograph
    top, left = rng.integers(np.subtract(photograph.shape[:2], (height, width)) + 1)
    crop = np.ascontiguousarray(photograph[top : top + height, left : left + width])
    return resize(crop, shape).astype(np.float32) / 255


def _fineness(scene: Array) -> float:
    grey = to_grey(scene)
    fine, coarse = (cv2.norm(cv2.Laplacian(g, -1)) for g in (grey, cv2.pyrDown(cv2.pyrDown(grey))))
    return fine / (coarse + 0.3)


def lit_scene(rng: Rng, light: Array, is_night: bool) -> Array:
    """Highlights beyond white; at night, a dim scene with lamps and lit windows."""
    start = rng.uniform(0.5, 0.95)
    glow = np.clip((to_grey(light) - start) / (1 - start), 0, 1)
    glow /= max(1, 10 * float(glow.mean())) ** 2  # a wide white is a ground, not a highlight
    if not is_night:
        return masked(light, 1 + glow * log_uniform(rng, 0.1, 12))
    dim = log_uniform(rng, 0.004, 0.35)
    light = masked(light, dim * (1 + glow**2 * log_uniform(rng, 0.1, 10 / dim)))
    power, largest = log_uniform(rng, 2, 120), log_uniform(rng, 1, 8)
    for _ in range(1 + int(light.size / 3 * log_uniform(rng, 1e-5, 2e-3 / largest))):
        y, x = rng.integers(light.shape[:2]).tolist()
        colour = (rng.uniform(rng.random(), 1, 3) * power * log_uniform(rng, 0.15, 3)).tolist()
        across, down = rng.uniform(0, largest, 2).round().astype(int).tolist()
        if rng.random() < 0.7:
            cv2.circle(light, (x, y), across, colour, -1)
        else:
            cv2.rectangle(light, (x, y), (x + 3 * across, y + 2 * down), colour, -1)
    return light


def draw_blur(
    rng: Rng, shape: Shape, extent: float, roll_share: float, defocus_share: float = 0.25
) -> tuple[CameraBlur, bool]:
    """A blur about `extent` pixels across, and whether it is motion rather than defocus."""
    if rng.random() < defocus_share:
        radius = 0.7 + extent * rng.uniform(0.12, 0.3)
        return lens_kernel(radius, log_uniform(rng, 0.03, 0.5), rng.normal(0, 0.4)), False
    if rng.random() < 0.15:
        angle = rng.choice([0, np.pi / 2, *rng.uniform(0, np.pi, 2)])
        return recentred(line_kernel(extent + 1, angle)), True
    rolls = rng.random() < roll_share
    corner_travel = extent * log_uniform(rng, 0.08, 1.5) * rolls
    pivots = rolls and rng.random() < 0.4  # about a place that stays sharp
    if pivots:
        corner_travel, extent = min(0.6 * extent, 20), extent * rng.uniform(0, 0.12)
    shake = shake_poses(rng, shape, extent, np.degrees(2 * corner_travel / np.hypot(*shape)))
    if pivots:
        top, left = (rng.uniform(-0.35, 0.35, 2) * shape[:2]).astype(int).tolist()
        shake = shake.reframed(shape, (top, left))
    # A hand rests for part of the exposure, which leaves ghosts with crisp edges.
    pace = np.exp(smooth_field(rng, (1, len(shake.poses)), 6)[0] * rng.choice([0, 0.6, 1.1, 1.7]))
    moments = np.searchsorted(np.cumsum(pace) / pace.sum(), np.linspace(0, 0.999, len(pace)))
    shake = PoseWeights(shake.poses[moments], shake.weights, shape).centred()
    return shake if rolls else recentred(shake.local_kernel(shape[1] / 2, shape[0] / 2)), True


def _subject_motion(rng: Rng, extent: float) -> Array:
    """Things have more inertia than a hand, so most move in a line."""
    if rng.random() < 0.7:
        return recentred(line_kernel(extent + 1, rng.uniform(0, np.pi)))
    return kernel_at(draw_blur(rng, (1, 1), extent, 0, 0.2)[0], np.s_[0:1, 0:1])


def _blurred(light: Array, blur: CameraBlur) -> Array:
    if isinstance(blur, PoseWeights):
        return pose_blur(light, blur)
    return convolve(light, blur) if blur.size > 1 else light


def everyday_shot(
    rng: Rng,
    sources: Sources,
    shape: Shape,
    extents: tuple[float, float],
    sharp_share: float,
    subject_share: float,
    roll_share: float = 0.0,
    focused_share: float = 0.8,
    still_share: float = 0.0,
    overlay_share: float = 0.15,
) -> Shot:
    """A shot of `shape`, with a blur whose extent in pixels lies between `extents`, or none.

    The shares are chances: of no blur, of a subject before the scene, of roll in a shake, that a
    subject is in focus, that it moves before a still ground instead, and of a stamp or the like.
    """
    enlargement = log_uniform(rng, 1, 2.5) if rng.random() < 0.15 else 1.0
    extent = float(np.exp(rng.triangular(*np.log([extents[0], 0.3 * extents[1], extents[1]]))))
    extent /= enlargement
    margin = min(round(extent / 2), 24) + 1
    size = (round(shape[0] / enlargement) + 2 * margin, round(shape[1] / enlargement) + 2 * margin)
    scene, is_drawn = draw_scene(rng, sources, size)
    has_subject = rng.random() < subject_share
    # A soft ground is far more common than a panned one.
    blur, is_motion = draw_blur(rng, size, extent, roll_share, 0.65 if has_subject else 0.2)
    if not has_subject and rng.random() < sharp_share * (1 + 0.6 * is_drawn):
        blur, is_motion = identity_kernel(), False
    is_still = bool(has_subject and still_share and rng.random() < still_share)
    if is_still:
        blur, is_motion = identity_kernel(), True
    tone: Tone = "linear" if rng.random() < 0.7 else "encoded"
    is_night = not is_drawn and tone == "linear" and rng.random() < 0.3
    camera = Camera.draw(rng, tone, is_night, is_drawn)

    def lit(scene: Array) -> Array:
        if tone == "encoded":
            return scene
        return to_linear(scene) if is_drawn else lit_scene(rng, to_linear(scene), is_night)

    sharp = lit(scene)
    if is_drawn and rng.random() < 0.5:
        sharp = masked(
            sharp, np.minimum(rng.uniform(0.4, 1) + 0.06 * smooth_field(rng, size, 2), 1)
        )
    blurred = _blurred(sharp, blur)
    whole = (slice(0, size[0]), slice(0, size[1]))
    field = np.tile(covariance(kernel_at(blur, whole)).astype(np.float32), (*size, 1))
    own, (cover, opacity) = None, np.zeros((2, *size), np.float32)
    if has_subject:
        subject, opacity = lit(draw_scene(rng, sources, size)[0]), graphics.silhouette(rng, size)
        own = kernel_at(draw_blur(rng, size, extent * rng.uniform(0.2, 1), 0)[0], whole)
        if rng.random() < 0.6:  # the same blur, at another depth
            own = rescaled(kernel_at(blur, whole), rng.uniform(0.3, 0.9))
        own = identity_kernel() if rng.random() < focused_share else own
        own = _subject_motion(rng, extent) if is_still else own
        cover = _blurred(opacity, own)
        blurred = masked(blurred, 1 - cover) + _blurred(masked(subject, opacity), own)
        sharp = sharp + masked(subject - sharp, opacity)
        field[cover > 0.5] = covariance(own)
    field += np.array([1, 0, 1]) * (camera.softness**2 + 0.15 * (1 - enlargement**-2))

    inner = np.s_[margin:-margin, margin:-margin]
    inner_shape = blurred[inner].shape
    blurred = resize(camera.develop(blurred[inner], rng), shape)
    sharp = resize(camera.develop(sharp[inner], None), shape).clip(0, 1)
    overlay = np.zeros(shape, np.float32)
    if rng.random() < overlay_share:
        colour, overlay = draw_overlay(rng, sources.fonts, *shape)
        blurred, sharp = (p + masked(colour - p, overlay) for p in (blurred, sharp))
    if isinstance(blur, PoseWeights):
        blur = blur.reframed(inner_shape, (-margin, -margin)).scaled(shape)
    elif enlargement > 1:
        blur = rescaled(blur, enlargement)
    if own is not None and enlargement > 1:
        own = rescaled(own, enlargement)
    field = cv2.resize(field[inner], shape[::-1]) * enlargement**2
    cover, opacity = (resize(plane[inner], shape) for plane in (cover, opacity))
    stored = camera.store(blurred)
    return Shot(stored, sharp, field, blur, tone, is_motion, own, cover, opacity, overlay)
