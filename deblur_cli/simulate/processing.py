"""What a camera and an editor do to light: tone curve, noise, smoothing, sharpening and JPEG."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.srgb import Tone, to_encoded
from deblur_cli.simulate.graphics import Rng, lettering, log_uniform


@dataclass(frozen=True)
class Camera:
    """Widths are Gaussian deviations in pixels; 0 turns a step off."""

    tone: Tone
    softness: float  # of the lens
    noise: float  # its deviation at mid-grey, in stored values
    grain: float  # how far demosaicing spreads the noise
    black: float  # stored values under this are crushed
    contrast: float  # how far the tone curve bends from sRGB into an S
    denoising: float  # in deviations of the noise
    sharpening: float
    sharpening_width: float
    jpeg_quality: int

    @classmethod
    def draw(cls, rng: Rng, tone: Tone, is_night: bool, is_drawn: bool) -> Self:
        def sometimes(share: float, low: float, high: float) -> float:
            return rng.uniform(low, high) if rng.random() < share else 0.0

        if is_drawn and tone == "encoded" and rng.random() < 0.5:  # a screenshot
            return cls(tone, 0, 0, 0, 0, 0, 0, 0, 1, 0)
        real = 1.0 if tone == "linear" else 0.35
        return cls(
            tone,
            softness=sometimes(0.65, 0.3, 0.85),
            noise=log_uniform(rng, 0.0015, 0.05 if is_night or rng.random() < 0.3 else 0.012),
            grain=sometimes(0.8 * real, 0.4, float(rng.choice([1.0, 1.0, 1.8]))),
            black=sometimes(0.3 * (tone == "linear"), 0, 0.08),
            contrast=sometimes(0.6 * (tone == "linear"), -0.1, 0.7),
            denoising=sometimes(0.35 * real, 1, 5),
            sharpening=sometimes(0.5 * real, 0.2, float(rng.choice([1.3, 1.3, 2.5]))),
            sharpening_width=rng.uniform(0.6, 1.6),
            jpeg_quality=round(sometimes(0.85 * real, float(rng.choice([55, 85, 85])), 98)),
        )

    def develop(self, light: Array, rng: Rng | None) -> Array:
        """Stored values from (H, W, 3) light. Without `rng` there is no noise."""
        if self.softness:
            light = cv2.GaussianBlur(light, (0, 0), self.softness)
        if rng is not None and self.noise:
            noise = rng.standard_normal(light.shape, np.float32)
            if self.grain:
                noise = cv2.GaussianBlur(noise, (0, 0), self.grain) * (0.5 + 3 * self.grain)
            shot_noise = 2 * np.sqrt(np.abs(light) + 0.003) if self.tone == "linear" else 1
            light = light + self.noise * shot_noise * noise
        stored = light.clip(0, 1)
        if self.tone == "linear":
            stored = np.maximum(to_encoded(stored) - self.black, 0) / (1 - self.black)
            stored += self.contrast * stored * (1 - stored) * (2 * stored - 0.8)
        if rng is not None and self.denoising:
            stored = cv2.bilateralFilter(stored, 5, 3 * self.denoising * self.noise, 2)
        if self.sharpening:
            soft = cv2.GaussianBlur(stored, (0, 0), self.sharpening_width)
            stored += self.sharpening * (stored - soft)
        return stored

    def store(self, picture: Array) -> Array:
        return compressed(picture, self.jpeg_quality)


def compressed(picture: Array, jpeg_quality: int) -> Array:
    """In eight bits, and as JPEG unless the quality is 0."""
    pixels = cv2.convertScaleAbs(np.maximum(picture[..., ::-1], 0), alpha=255)
    if jpeg_quality:
        data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality])[1]
        pixels = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return pixels[..., ::-1].astype(np.float32) / 255


def draw_overlay(rng: Rng, fonts: Sequence[Path], height: int, width: int) -> tuple[Array, Array]:
    """The colour and the opacity of a stamp, of hot pixels or of a border."""
    kind, colour = rng.random(), np.maximum(rng.random(3), rng.random()).astype(np.float32)
    if kind < 0.45:
        opacity = lettering(rng, (height, width), fonts, int(rng.integers(12, 44)), 1)
        opacity *= min(1, rng.uniform(0.4, 1.5))
    elif kind < 0.75:
        opacity = np.asarray(rng.random((height, width)) < log_uniform(rng, 3e-5, 1e-3), "f4")
    else:
        opacity = np.ones((height, width), np.float32)
        top, left = (rng.integers(side // 10) * rng.integers(2) for side in (height, width))
        opacity[top : height - top, left : width - left] = 0
        colour[:] = rng.integers(2)
    return colour, opacity
