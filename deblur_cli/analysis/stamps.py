"""Date stamps and watermarks: crisp lettering that was laid over a blurred picture."""

import cv2
import numpy as np

from deblur_cli.analysis.matte import read_matte, reading_scale
from deblur_cli.core.arrays import Array, resize, to_colour
from deblur_cli.core.blur import Blur
from deblur_cli.core.filling import connected_parts
from deblur_cli.core.grid import to_planes
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.networks.runtime import run_padded

STRIDE = 16
# Under a milder blur, in pixels of deviation, a stamp is hardly crisper than the scene.
LEAST_SPREAD = 1.5
# Letters reach out to these log odds, and join into one mark across this many pixels.
RIM, LETTER_GAP = -1.5, 15
# Lights scribble too. So a mark is a row of this many times its height, with so many pixels of
# such log odds; or it has any shape, and far better evidence.
ROW_ASPECT, ROW_EVIDENCE, OTHER_EVIDENCE = 3.0, (150, 1.5), (800, 3.0)
# More than this share of the picture is no stamp: it is in focus.
MOST_SHARE = 0.2
# Over a stamp the matte is in doubt or sees no blur. Over these log odds, the mark is blurred.
BLURRED_MARK = 2.5


def find_stamps(picture: Array, deviation: float) -> Array | None:
    """(H, W): 0 under them and 1 elsewhere, in a picture whose blur has this `deviation`."""
    if deviation < LEAST_SPREAD or min(picture.shape[:2]) < 2 * STRIDE:
        return None
    small = to_colour(resize(picture, reading_scale(picture.shape, deviation, np.inf)[0]))

    def read(window: Window) -> Array:
        height, width = small[window].shape[:2]
        odds = run_padded("stamps", STRIDE, colour=to_planes(small[window]).clip(0, 1))[0][0]
        return resize(odds[: -(-height // 2), : -(-width // 2)], (height, width))

    odds = map_tiles(read, small.shape, 1024, 32)
    found = (odds > RIM).view(np.uint8)
    count, words = _marks(found)
    likely, sure = (
        np.bincount(words[odds > least], minlength=count) >= pixels
        for pixels, least in (ROW_EVIDENCE, OTHER_EVIDENCE)
    )
    for word in np.flatnonzero(likely & ~sure):
        sides = cv2.minAreaRect(np.argwhere((words == word) & (found > 0)).astype(np.float32))[1]
        sure[word] = max(sides) >= ROW_ASPECT * min(sides)
    found &= sure[words]
    if not 0 < found.mean() < MOST_SHARE:
        return None
    covered = cv2.dilate(found, np.ones((3, 3), np.uint8)).astype(np.float32)
    return 1 - cv2.resize(covered, picture.shape[1::-1])


def without_ghosts(seen: Array | None, picture: Array, blur: Blur) -> Array | None:
    """`find_stamps`, less the marks that have the blur. A shake that dwells leaves crisp copies of
    print, which only the blur itself tells from a stamp."""
    if seen is None:
        return None
    odds = read_matte(picture, blur)[0][..., 0]
    covered = resize(1 - seen, odds.shape).clip(0, 1)
    marks = _marks((covered > 0).view(np.uint8))[1]
    is_stamp = np.bincount(marks.ravel(), (covered * (odds - BLURRED_MARK)).ravel()) < 0
    if not is_stamp.any():
        return None
    kept = cv2.resize(is_stamp[marks].astype(np.float32), seen.shape[::-1])
    return np.maximum(seen, 1 - kept)


def _marks(letters: Array) -> tuple[int, Array]:
    return connected_parts(cv2.dilate(letters, np.ones((LETTER_GAP,) * 2, np.uint8)))
