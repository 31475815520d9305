"""What the network for depth of field reads."""

import cv2
import numpy as np

from deblur_cli.analysis.blur_map import read_cells
from deblur_cli.core.arrays import Array, to_colour, to_grey
from deblur_cli.core.grid import Grid, to_planes
from deblur_cli.core.kernels import lens_kernel
from deblur_cli.core.operators.uniform import Penalty, UniformBlur
from deblur_cli.networks.constants import BLUR_MAP_CELL, TRIAL_RADII

PENALTY = Penalty(0.012, 0.001)
SOFTNESS = 0.2
GAP = 32


def depth_planes(picture: Array) -> Array:
    """(11, H, W): the colours; what removing each trial disk adds; and the blur map's two sizes,
    their log uncertainty, and the log odds of sharpness."""
    grey, grid = to_grey(picture), Grid.around(picture.shape, (GAP, GAP))
    padded = grid.pad(grey)
    operators = (UniformBlur(lens_kernel(radius, SOFTNESS), grid) for radius in TRIAL_RADII)
    trials = [grid.crop(o.wiener(padded - o.forward(padded), PENALTY)) for o in operators]
    cells = read_cells("blur_map", grey.clip(0, 1)[None])[[0, 1, 4, 5]]
    mapped = (cv2.resize(plane, None, fx=BLUR_MAP_CELL, fy=BLUR_MAP_CELL) for plane in cells)
    cut = (plane[: len(grey), : grey.shape[1]] for plane in mapped)
    return np.array([*to_planes(to_colour(picture)), *trials, *cut])
