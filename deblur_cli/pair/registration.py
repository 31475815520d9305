"""The change of view between the shots, found on detail coarse enough to survive the blur."""

import logging
from itertools import product

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, shrunk, to_grey
from deblur_cli.core.fourier import fast_size, fft, ifft
from deblur_cli.core.fourier import product as spectral_product
from deblur_cli.errors import DeblurError
from deblur_cli.pair.guide import rescaled_view

log = logging.getLogger(__name__)

SEARCH_SIDE = 72
REFINE_SIDE = 144
# Smaller shots hold too little to be registered, or to be told apart.
SMALLEST_SIDE = 48
ANGLES = (*range(-30, 31, 3), 90, 180, 270)
ZOOMS = (0.72, 0.8, 0.89, 1.0, 1.12, 1.25, 1.39)
CANDIDATES = 4
# Correlations: above the first no other view is tried, below the second the shots are unrelated.
CONVINCING = 0.7
RELATED = 0.45
# A picture with less contrast than this has nothing to register.
FEATURELESS = 0.02


def register(blurred: Array, noisy: Array) -> Array:
    """The homography from the long shot's pixels to the short one's, which has the same size."""
    if min(blurred.shape[:2]) < SMALLEST_SIDE:
        return np.eye(3)
    long, short = (to_grey(shrunk(shot, REFINE_SIDE)) for shot in (blurred, noisy))
    if long.std() <= FEATURELESS * abs(long.mean()) or min(long.shape) < 8:
        return np.eye(3)
    short = _with_tones_of(short, long)
    coarse = [_structure(shrunk(shot, SEARCH_SIDE), 0.8) for shot in (long, short)]
    fine = [_structure(shot, 1.4) for shot in (long, short)]

    def refined(view: Array) -> tuple[float, Array]:
        view = _refine(coarse, view, cv2.MOTION_AFFINE)[1]
        view = rescaled_view(view, coarse[0].shape, long.shape)
        return _refine(fine, view, cv2.MOTION_HOMOGRAPHY)

    score, view = refined(_best_shift(coarse, 0, 1)[1])
    if score < CONVINCING:
        tries = (_best_shift(coarse, angle, zoom) for angle, zoom in product(ANGLES, ZOOMS))
        best = [view for _, view in sorted(tries, key=lambda t: -t[0])[:CANDIDATES]]
        score, view = max([(score, view), *map(refined, [np.eye(3), *best])], key=lambda t: t[0])
    log.info("the shots correlate at %.2f", score)
    if score < RELATED:
        raise DeblurError("the two shots do not show the same scene")
    return rescaled_view(view, long.shape, blurred.shape)


def _with_tones_of(image: Array, model: Array) -> Array:
    shares = np.linspace(0, 1, 17)
    toned = np.interp(image, np.quantile(image, shares), np.quantile(model, shares))
    return np.asarray(toned, np.float32)


def _structure(grey: Array, sigma: float) -> Array:
    """Band-pass detail of even contrast, so that a few bright lights do not decide alone."""
    band = cv2.GaussianBlur(grey, (0, 0), sigma) - cv2.GaussianBlur(grey, (0, 0), 3.5 * sigma)
    energy = cv2.GaussianBlur(band * band, (0, 0), 6 * sigma)
    even: Array = band / np.sqrt(energy + 0.3 * energy.mean() + 1e-12)
    return even


def _best_shift(shots: list[Array], angle: float, zoom: float) -> tuple[float, Array]:
    """The strongest correlation at this angle and zoom, and the view that gives it."""
    long, short = shots
    height, width = long.shape
    size = (fast_size(1.5 * width), fast_size(1.5 * height))
    turn = np.vstack([cv2.getRotationMatrix2D((width / 2, height / 2), angle, zoom), [0, 0, 1]])
    turned = cv2.warpAffine(short, turn[:2], size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    padded = np.pad(long, ((0, size[1] - height), (0, size[0] - width)))
    correlation = np.fft.fftshift(ifft(spectral_product(fft(turned), fft(padded), True)))
    _, peak, _, (x, y) = cv2.minMaxLoc(correlation)
    shift = np.array([[1, 0, x - size[0] // 2], [0, 1, y - size[1] // 2], [0, 0, 1]])
    return peak / (float(np.linalg.norm(turned)) + 1e-9), turn @ shift


def _refine(shots: list[Array], view: Array, motion: int) -> tuple[float, Array]:
    """Maximise the correlation. Its score is discounted where the frames overlap little."""
    long, short = shots
    rows = 3 if motion == cv2.MOTION_HOMOGRAPHY else 2
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 1e-4)
    start = view[:rows].astype(np.float32)
    try:
        score, found = cv2.findTransformECC(long, short, start, motion, stop, np.empty(0), 1)
    except cv2.error:  # OpenCV's only way to say that the pictures do not converge
        return 0.0, view
    view = np.vstack([found, np.eye(3)[rows:]])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    overlap = cv2.warpPerspective(np.ones_like(short), view, long.shape[::-1], flags=flags).mean()
    return score * min(1.0, float(overlap) / 0.7), view
