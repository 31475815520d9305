"""Diagnostic pictures, drawn with OpenCV so that no plotting library is needed."""

from collections.abc import Mapping, Sequence

import cv2
import imageio.v3 as iio
import numpy as np

from deblur_cli.core.arrays import Array

WIDTH, HEIGHT = 640, 400
LEFT, RIGHT, TOP, BOTTOM = 90, 610, 50, 350
INK, GRID = (40, 40, 40), (225, 225, 225)
LINE_COLOURS = ((0, 114, 178), (213, 94, 0), (0, 158, 115))


def png(picture: Array) -> bytes:
    """An 8-bit PNG of bytes, or of values from 0 to 1."""
    if picture.dtype != np.uint8:
        picture = cv2.convertScaleAbs(np.maximum(picture, 0), alpha=255)
    return iio.imwrite("<bytes>", picture, extension=".png", compress_level=1)


def write_text(canvas: Array, text: str, x: int, y: int, colour: Sequence[int] = INK) -> None:
    cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)


def line_chart(title: str, x_label: str, curves: Mapping[str, Sequence[float]]) -> Array:
    """Up to three curves against their index."""
    canvas = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
    values = np.concatenate([np.asarray(curve, float) for curve in curves.values()])
    low, span = values.min(), np.ptp(values) or 1.0
    last = max(1, *(len(curve) - 1 for curve in curves.values()))
    for share in np.linspace(0, 1, 5):
        y = round(BOTTOM + share * (TOP - BOTTOM))
        cv2.line(canvas, (LEFT, y), (RIGHT, y), GRID)
        write_text(canvas, f"{low + share * span:.4g}", 10, y + 5)
    for step in range(0, last + 1, -(-last // 12)):
        write_text(canvas, str(step), round(LEFT + step / last * (RIGHT - LEFT)) - 5, BOTTOM + 20)
    write_text(canvas, title, LEFT, 28)
    write_text(canvas, x_label, (LEFT + RIGHT) // 2 - 30, HEIGHT - 8)
    for row, ((name, curve), colour) in enumerate(zip(curves.items(), LINE_COLOURS, strict=False)):
        across = LEFT + np.arange(len(curve)) / last * (RIGHT - LEFT)
        down = BOTTOM + (np.asarray(curve) - low) / span * (TOP - BOTTOM)
        points = np.column_stack([across, down]).round().astype(np.int32)
        cv2.polylines(canvas, [points], False, colour, 2, cv2.LINE_AA)
        write_text(canvas, name, RIGHT - 100, 18 + 18 * row, colour)
    return canvas


def flow_colours(flow: Array) -> Array:
    """Direction as hue and length as saturation; white is no motion."""
    length, angle = cv2.cartToPolar(flow[..., 0], flow[..., 1], angleInDegrees=True)
    longest = max(float(np.percentile(length, 99)), 1e-6)
    hue = cv2.convertScaleAbs(angle, alpha=255 / 360)
    saturation = cv2.convertScaleAbs(length, alpha=255 / longest)
    return cv2.cvtColor(
        np.dstack([hue, saturation, np.full_like(hue, 255)]), cv2.COLOR_HSV2RGB_FULL
    )
