"""Sharp scenes that no lens made: print, screens, regular patterns, and things soft by nature.

Each is float32 (H, W, 3), from 0 to 1.
"""

import string
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from deblur_cli.core.arrays import Array, to_colour, to_grey
from deblur_cli.core.fourier import Shape

Rng = np.random.Generator
LETTERS = list(string.ascii_lowercase + "aeinorst" * 3 + "ABDEHMST,.")


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_field(rng: Rng, shape: tuple[int, ...], knots: int) -> Array:
    """(H, W) of about unit deviation, with `knots` bumps along each side."""
    coarse = rng.standard_normal((knots, knots), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def lettering(rng: Rng, shape: Shape, fonts: Sequence[Path], size: int, lines: int) -> Array:
    """The ink's opacity (H, W) for up to `lines` evenly spaced lines of prose or of a table."""
    page = Image.new("L", shape[::-1])
    pen = ImageDraw.Draw(page)
    face = int(rng.integers(-1, len(fonts)))
    font = ImageFont.load_default(size) if face < 0 else ImageFont.truetype(fonts[face], size)
    spacing = round(size * rng.uniform(1.15, 2))
    column = round(size * rng.uniform(5, 12)) if rng.random() < 0.4 else shape[1]
    ruling = int(rng.integers(40, 255)) if column < shape[1] and rng.random() < 0.5 else None
    first_top, first_left = (int(rng.uniform(0, 0.15 if lines > 3 else 0.8) * n) for n in shape)
    for top in range(first_top, shape[0], spacing)[:lines]:
        for left in range(first_left, shape[1], column):
            count = column // (2 * size) if column == shape[1] and lines > 3 else 2
            words = ("".join(rng.choice(LETTERS, rng.integers(2, 9))) for _ in range(count))
            text = " ".join(words) if left == first_left else f"{rng.uniform(0, 999):.2f}"
            pen.text((left + 3, top), text[: 2 * column // size], 255, font)
            if ruling:
                pen.rectangle((left, top - 2, left + column, top - 2 + spacing), outline=ruling)
    return np.asarray(page, np.float32) / 255


def _two_tones(rng: Rng, opacity: Array) -> Array:
    ground, ink = np.clip(rng.normal([[0.88], [0.15]], 0.14) + rng.normal(0, 0.03, (2, 3)), 0, 1)
    if rng.random() < 0.15:
        ground, ink = ink, ground
    return np.asarray(ground + opacity[..., None] * (ink - ground), np.float32)


def page(rng: Rng, shape: Shape, fonts: Sequence[Path]) -> Array:
    return _two_tones(rng, lettering(rng, shape, fonts, round(log_uniform(rng, 10, 48)), shape[0]))


def panels(rng: Rng, shape: Shape) -> Array:
    """Rows of flat boxes and rules, as in a chart or on a screen."""
    screen = np.full((*shape, 3), rng.choice([1, 1, rng.random()]), np.float32)
    for _ in range(rng.integers(2, 7)):
        view = screen if rng.random() < 0.5 else screen.swapaxes(0, 1)
        step, colour = int(log_uniform(rng, 8, 90)), rng.random(3)
        width, foot = max(1, int(step * rng.uniform(-0.5, 0.9))), rng.integers(len(view)) + 20
        for left in range(rng.integers(step), view.shape[1], step):
            view[rng.integers(foot) * (width > 1) : foot * 2, left : left + width] = colour
    return screen


def pattern(rng: Rng, photograph: Array) -> Array:
    """Stripes, a grid or a halftone screen, alone or like a fence before the photograph."""
    y, x = np.indices(photograph.shape[:2], np.float32)
    angle, period = rng.choice([0, np.pi / 4, rng.uniform(0, np.pi)]), log_uniform(rng, 5, 60)
    turns = [angle + turn * np.pi / 2 for turn in range(rng.integers(1, 4))[-2:]]
    waves = [np.cos((x * np.cos(t) + y * np.sin(t)) * (2 * np.pi / period)) for t in turns]
    kind = rng.random()
    level = 2 * to_grey(photograph) - 1 if kind < 0.3 else rng.uniform(-0.5, 0.8)
    wave = np.max(waves, axis=0) if rng.random() < 0.5 else np.mean(waves, axis=0)
    opacity = np.clip((wave - level) * period * log_uniform(rng, 0.2, 3) + 0.5, 0, 1)
    if kind < 0.7:
        return _two_tones(rng, opacity)
    return np.asarray(photograph + opacity[..., None] * (rng.random() - photograph), np.float32)


def clouds(rng: Rng, shape: Shape) -> Array:
    """Fractal haze, stretched at times like water: in focus, yet with no edge."""
    stretch = log_uniform(rng, 1, 6) if rng.random() < 0.4 else 1
    tall = (round(shape[0] * stretch), shape[1])
    slope = rng.uniform(0.7, 1.4)
    octaves = sum(smooth_field(rng, tall, 2**n) * 2 ** (-slope * n) for n in range(2, 9))
    haze = cv2.resize(np.asarray(octaves, np.float32), shape[::-1], interpolation=cv2.INTER_AREA)
    tinted = to_colour(haze) * rng.uniform(0.1, 0.8) + rng.normal(rng.uniform(0.3, 0.8), 0.06, 3)
    return np.asarray(tinted.clip(0, 1), np.float32)


def silhouette(rng: Rng, shape: tuple[int, ...]) -> Array:
    """The opacity (H, W) of a subject or a foreground, covering a tenth to two thirds."""
    field = smooth_field(rng, shape, int(rng.integers(2, 6)))
    field += smooth_field(rng, shape, 14) * log_uniform(rng, 0.01, 0.3)
    inside = field > np.quantile(field[::4, ::4], rng.uniform(0.35, 0.9))
    return cv2.GaussianBlur(np.asarray(inside, np.float32), (3, 3), 0.5)
