"""Diagnostic pictures."""

import os
from collections.abc import Mapping, Sequence
from io import BytesIO
from tempfile import TemporaryDirectory

import cv2
import imageio.v3 as iio
import numpy as np

from deblur_cli.core.arrays import Array


def png(picture: Array) -> bytes:
    """An 8-bit PNG of bytes, or of values from 0 to 1."""
    if picture.dtype != np.uint8:
        picture = cv2.convertScaleAbs(np.maximum(picture, 0), alpha=255)
    return iio.imwrite("<bytes>", picture, extension=".png", compress_level=1)


def line_charts(
    x_label: str, charts: Mapping[str, Mapping[str, Sequence[float]]], x: Sequence[float] = ()
) -> bytes:
    """A PNG of titled charts side by side, each with named curves against `x` or their index."""
    with TemporaryDirectory() as folder:  # or matplotlib keeps a font cache in the user's home
        os.environ.update(MPLCONFIGDIR=folder, MPL_IGNORE_SYSTEM_FONTS="1")
        from matplotlib.figure import Figure

        figure, file = Figure((6.4 * len(charts), 4), layout="constrained"), BytesIO()
        for place, (title, curves) in enumerate(charts.items(), 1):
            axes = figure.add_subplot(1, len(charts), place, title=title, xlabel=x_label)
            axes.locator_params("x", integer=True)
            for name in (name for name in curves if curves[name]):
                axes.plot(x or range(len(curves[name])), curves[name])
            # Given here, since a label that starts with an underscore would be dropped.
            for text in axes.legend([name for name in curves if curves[name]]).get_texts():
                text.set_parse_math(False)
        figure.savefig(file, format="png")
    return file.getvalue()


def flow_colours(flow: Array) -> Array:
    """Direction as hue and length as saturation; white is no motion."""
    length, angle = cv2.cartToPolar(flow[..., 0], flow[..., 1], angleInDegrees=True)
    longest = max(float(np.percentile(length, 99)), 1e-6)
    hue = cv2.convertScaleAbs(angle, alpha=255 / 360)
    saturation = cv2.convertScaleAbs(length, alpha=255 / longest)
    return cv2.cvtColor(
        np.dstack([hue, saturation, np.full_like(hue, 255)]), cv2.COLOR_HSV2RGB_FULL
    )
