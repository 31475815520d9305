"""Kernels as pictures: drawn, measured, or cropped from the streak of a light."""

from pathlib import Path

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.files.disk import FileError
from deblur_cli.files.kernel.measured import THREE_DIMENSIONS, border, without_pedestal
from deblur_cli.files.photo.decode import read_header, read_photo
from deblur_cli.files.photo.model import Photo

MAX_PIXELS = 4096**2
MIN_PHOTOGRAPH_SIDE = 48


def read_kernel_picture(path: Path) -> Photo:
    if (header := read_header(path)).pages > 1:
        raise FileError(f"{path}: has {header.pages} pages; {THREE_DIMENSIONS}")
    if (count := header.pixel_count) > MAX_PIXELS:
        raise FileError(
            f"{path}: {count / 1e6:.4g} MP is too large for a kernel; "
            f"the limit is {MAX_PIXELS / 1e6:.3g} MP"
        )
    return read_photo(path)


def taps_in_picture(photo: Photo, path: Path) -> Array:
    """(h, w) or (h, w, 3), not normalised."""
    light = photo.pixels if photo.pixels.ndim == 2 else photo.pixels.mean(axis=2)
    if not np.isfinite(light).all():
        return light
    if photo.alpha is not None:
        # Black ink on a clear sheet has its shape in the alpha alone.
        light = (
            light * photo.alpha
            if (light * photo.alpha).any()
            else photo.alpha * (photo.alpha.min() < 1)
        )
    colours = None
    if _is_dark_on_light(light):
        light = np.maximum(np.median(border(light)) - light, 0)
    elif photo.pixels.ndim == 3 and (photo.alpha is None or photo.alpha.min() == 1):
        colours = photo.pixels
    if _is_photograph(light, without_pedestal(light)):
        raise FileError(
            f"{path}: looks like a photograph, not a kernel; crop it to the streak of one light, "
            "or give the values as .npy or text"
        )
    return light if colours is None else colours


def _is_dark_on_light(light: Array) -> bool:
    """A blur fades towards its corners, even where it is cropped tightly."""
    if min(light.shape) < 3:
        return False
    corners = np.sort(light[np.ix_((0, -1), (0, -1))], axis=None)
    paper = min(corners[1], np.median(border(light)))  # a stroke may end in one corner
    return bool(paper > 0.75 * light.max() and light.min() < paper / 2)


def _is_photograph(light: Array, taps: Array) -> bool:
    """A blur is one trail or patch on an even background, or is cropped tightly and symmetric."""
    if min(light.shape) < MIN_PHOTOGRAPH_SIDE:
        return False
    light = cv2.blur(np.ascontiguousarray(light), (3, 3))
    span = np.ptp(light)
    if np.abs(light - light[::-1, ::-1]).mean() <= 0.01 * span:
        return False
    low, middle, high = np.percentile(border(light), (10, 50, 90))
    is_uneven = high - low > 0.12 * span and middle > 0
    lit = taps > 0.1 * taps.max()
    areas = cv2.connectedComponentsWithStats(lit.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    is_scattered = lit.mean() > 0.05 and (areas >= 12).sum() > 20  # as letters are, but not noise
    return bool(is_uneven or is_scattered)
