"""Where to look in a large picture: at its most informative crops, or all over the frame."""

from itertools import product

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.pyramid import Pyramid
from deblur_cli.core.tiling import Window

INTEREST_SIDE = 600
# Where to put crops along each axis of the frame.
PLACES = (0.16, 0.5, 0.84)


class CropPicker:
    """Finds strong edges in every direction, away from the clipped pixels (255) of `clipped`."""

    def __init__(self, grey: Pyramid, clipped: Pyramid | None = None) -> None:
        level = grey.level_of(INTEREST_SIDE)
        across, down = (cv2.Sobel(grey[level], cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
        self._structure = np.dstack([across * across, across * down, down * down])
        if clipped:
            self._structure[cv2.dilate(clipped[level], np.ones((7, 7), np.uint8)) > 64] = 0

    def windows(
        self, shape: tuple[int, ...], side: int, count: int = 1, corner: int | None = None
    ) -> list[Window]:
        """The best squares in a copy of `shape`; with a `corner`, 0 to 3, centred near that one."""
        structure = self._structure.copy()
        scale, size = np.divide(structure.shape[:2], shape[:2]), np.minimum(side, shape[:2])
        box = np.ceil(size * scale).astype(int).clip(1, structure.shape[:2])
        spare = structure.shape[:2] - box
        allowed: Array = np.full(spare + 1, corner is None, np.uint8)
        if corner is not None:
            reach = np.maximum(np.array(structure.shape[:2]) // 4 - box // 2, 0) + 1
            rows, columns = (1 - 2 * far for far in divmod(corner, 2))
            allowed[::rows, ::columns][: reach[0], : reach[1]] = 1
        windows = []
        for _ in range(count):
            sums = cv2.blur(structure, (box[1], box[0]), anchor=(0, 0))
            xx, xy, yy = cv2.split(sums[: spare[0] + 1, : spare[1] + 1])
            # The smaller eigenvalue: a kernel is only as well known as its worst direction.
            x, y = cv2.minMaxLoc(xx + yy - cv2.magnitude(xx - yy, 2 * xy), allowed)[3]
            structure[y : y + box[0], x : x + box[1]] = 0
            top, left = np.minimum((y, x) / scale, shape[:2] - size).astype(int).tolist()
            windows.append((slice(top, top + int(size[0])), slice(left, left + int(size[1]))))
        return windows


def spread_windows(
    shape: tuple[int, ...], side: int, places: tuple[float, ...] = PLACES
) -> list[Window]:
    """Windows centred at `places` along each axis (0 to 1), moved as needed to fit the frame."""
    middles = product(*(np.multiply(places, length) for length in shape[:2]))
    windows = (centred_window(shape, side, middle) for middle in middles)
    return list(
        {(rows.start, columns.start): (rows, columns) for rows, columns in windows}.values()
    )


def centred_window(shape: tuple[int, ...], side: int, middle: tuple[float, ...]) -> Window:
    """A square around (row, column), moved and cut as needed to fit the frame."""
    size = np.minimum(side, shape[:2])
    top, left = np.clip(middle - size / 2, 0, shape[:2] - size).astype(int).tolist()
    return slice(top, top + int(size[0])), slice(left, left + int(size[1]))


def bounding_window(mask: Array, margin: int, shape: tuple[int, ...]) -> Window:
    """Around where `mask` is over a half and `margin` of its pixels more, in a copy of `shape`."""
    left, top, width, height = cv2.boundingRect((mask > 0.5).view(np.uint8))
    corners = np.clip(
        [(top - margin, left - margin), (top + height + margin, left + width + margin)],
        0,
        mask.shape,
    )
    (top, left), (bottom, right) = np.rint(corners * shape[:2] / mask.shape).astype(int).tolist()
    return slice(top, bottom), slice(left, right)
