"""Sharp training scenes: crops of photographs, collages of them, lettering and line art."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from deblur_cli.core.arrays import Array, resize
from deblur_cli.core.parallel import thread_map
from deblur_cli.simulate.everyday import Sources

SIZE = 384
# Scenes are drawn larger and then shrunk, which smooths edges as a lens would.
CANVAS = 640
LETTERS = list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 20)


@dataclass(frozen=True)
class Painter:
    photographs: Sequence[Array]
    fonts: list[Path | None]  # None is Pillow's own
    rng: np.random.Generator

    @classmethod
    def of(cls, sources: Sources, rng: np.random.Generator) -> Self:
        return cls(sources.photographs, [None, *sources.fonts], rng)

    def colour(self) -> Array:
        tint = self.rng.normal(0, self.rng.choice([6, 20, 60]), 3)
        colour: Array = (self.rng.uniform(0, 255) + tint).clip(0, 255)
        return colour

    def crop(self, size: int, least_zoom: float = 1.0) -> Array:
        """A square of a photograph, shrunk by at least `least_zoom` where it is large enough."""
        rng = self.rng
        photograph = self.photographs[int(rng.integers(len(self.photographs)))]
        height, width = photograph.shape[:2]
        side = min(height, width, int(size * least_zoom * 2 ** rng.uniform(0, 1.5)))
        top, left = rng.integers(height - side + 1), rng.integers(width - side + 1)
        crop = resize(photograph[top : top + side, left : left + side], (size, size))
        crop = np.rot90(crop, int(rng.integers(4)))
        return np.ascontiguousarray(crop[..., rng.permutation(3)] if rng.random() < 0.5 else crop)

    def texture(self, size: int) -> Array:
        rng = self.rng
        kind = rng.random()
        if kind < 0.35:
            return self.crop(size, 0.6)
        if kind < 0.7:
            detail: Array = self.crop(size, 0.6).astype(np.float32)
            detail = (detail - detail.mean((0, 1))) * rng.uniform(0.05, 1)
        else:
            y, x = np.indices((size, size), np.float32)
            detail = (rng.normal() * x + rng.normal() * y) * (20 / size)
            if kind > 0.9:
                for _ in range(rng.integers(1, 3)):
                    across, down = rng.normal(0, 2 ** rng.uniform(-3.5, -0.7), 2)
                    wave = np.sin(x * across + y * down * (1 + rng.normal(0, 0.1) * x / size))
                    detail += np.tanh(wave * rng.uniform(1, 5) + rng.normal()) * rng.uniform(3, 45)
            detail = detail[..., None]
        texture: Array = (detail + self.colour().astype(np.float32)).clip(0, 255).astype(np.uint8)
        return texture

    def outline(self, size: int) -> Array:
        """The mask of a box, a polygon or a blob."""
        rng = self.rng
        corners = rng.choice([4, 4, 3, 6, 60, 60])
        angles = np.arange(corners) * 2 * np.pi / corners + np.pi / 4
        radius = np.ones(corners)
        if corners == 60:
            for lobes in rng.integers(2, 12, 3):
                radius += rng.uniform(0, 0.5) / lobes * np.sin(lobes * angles + rng.uniform(0, 7))
        points = radius * (np.cos(angles) + 1j * np.sin(angles) * rng.uniform(0.1, 1))
        turn = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]) + rng.normal(0, 0.05)
        points = (points * np.exp(1j * turn) / radius.max() + 1 + 1j) * size / 2
        mask = np.zeros((size, size), np.uint8)
        polygon = (np.stack([points.real, points.imag], 1) * 16).astype(np.int32)
        cv2.fillPoly(mask, [polygon], 255, cv2.LINE_AA, 4)
        return mask

    def paste_shapes(self, canvas: Array, count: int) -> None:
        for size in np.sort(2 ** self.rng.uniform(4, 8.8, count).astype(float))[::-1].astype(int):
            top, left = self.rng.integers(CANVAS - size, size=2)
            under = canvas[top : top + size, left : left + size]
            alpha = self.outline(size).astype(np.float32) / 255
            under[:] = cv2.blendLinear(self.texture(size), under, alpha, 1 - alpha)

    def draw_strokes(self, canvas: Array) -> None:
        rng = self.rng
        for _ in range(rng.integers(1, 25)):
            path = rng.normal(0, 2 ** rng.uniform(3, 8), (rng.integers(2, 5), 2)).cumsum(0)
            points = (path + rng.uniform(0, CANVAS, 2)).astype(np.int32)
            width = int(rng.integers(1, 6))
            cv2.polylines(canvas, [points], False, self.colour().tolist(), width, cv2.LINE_AA)

    def draw_lights(self, canvas: Array) -> None:
        for x, y in self.rng.integers(CANVAS, size=(self.rng.integers(2, 40), 2)).tolist():
            radius = int(2 ** self.rng.uniform(0, 3.5))
            cv2.circle(canvas, (x, y), radius, (255, 255, 255), -1, cv2.LINE_AA)

    def letter(self, canvas: Array, lines: int, ink: Array) -> Array:
        rng = self.rng
        height = int(2 ** rng.uniform(3.9, 6.2))
        face = self.fonts[rng.integers(len(self.fonts))]
        font = ImageFont.truetype(face, height) if face else ImageFont.load_default(height)
        length = CANVAS * 2 // height if lines > 4 else rng.integers(3, 20)
        rows = min(lines, CANVAS // height)
        words = "\n".join("".join(rng.choice(LETTERS, length)) for _ in range(rows))
        left, top = rng.uniform(0, 40 if lines > 4 else CANVAS * 0.8, 2)
        page = Image.fromarray(canvas)
        ImageDraw.Draw(page).text((left, top), words, tuple(ink.astype(int).tolist()), font)
        return np.array(page)

    def scene(self) -> Array:
        rng = self.rng
        kind = rng.random()
        if kind < 0.56:
            return self.crop(SIZE)
        if kind < 0.62:
            background, ink = rng.uniform(150, 300), rng.uniform(-30, 90)
            background, ink = np.clip(
                (background, ink) if rng.random() < 0.8 else (ink, background), 0, 255
            )
            canvas = np.full((CANVAS, CANVAS, 3), background, np.uint8)
            return resize(self.letter(canvas, 40, np.full(3, ink)), (SIZE, SIZE))
        canvas = self.texture(CANVAS)
        self.paste_shapes(canvas, int(2 ** rng.uniform(2, 6.5)))
        if rng.random() < 0.4:
            self.draw_strokes(canvas)
        for _ in range(rng.choice([0, 0, 1, 3])):
            canvas = self.letter(canvas, int(rng.integers(1, 5)), self.colour())
        if rng.random() < 0.15:
            canvas = (canvas * rng.uniform(0.1, 0.8)).astype(np.uint8)
            self.draw_lights(canvas)
        return resize(canvas, (SIZE, SIZE))


def paint_scenes(sources: Sources, count: int, seed: int) -> tuple[Array, Array]:
    """`count` RGB scenes (N, SIZE, SIZE, 3) and as many object masks (N, SIZE, SIZE), as bytes."""
    scenes = np.empty((count, SIZE, SIZE, 3), np.uint8)
    masks = np.empty((count, SIZE, SIZE), np.uint8)

    def paint(index: int) -> None:
        painter = Painter.of(sources, np.random.default_rng([seed, index]))
        scenes[index], masks[index] = painter.scene(), painter.outline(SIZE)

    list(thread_map(paint, range(count)))
    return scenes, masks
