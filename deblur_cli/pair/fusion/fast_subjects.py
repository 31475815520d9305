"""Moving a fast subject onto the middle of its trail.

The aligner stops short where a subject went far between the shots, and the trail is longer than
the kernels of `mean_pose`. But the subject kept to one line, so one length and one offset place it.
"""

import math

import cv2
import numpy as np

from deblur_cli.analysis.crops import bounding_window
from deblur_cli.core.arrays import Array, fitted, resize
from deblur_cli.core.filling import connected_parts, softened
from deblur_cli.core.kernels import line_kernel
from deblur_cli.core.srgb import to_encoded, to_linear

SIDE = 208
# A subject went this many pixels further than the ground, and fills this share of the frame.
FAST, LEAST_SHARE = 12.0, 0.01
# Its heart went this share of its furthest. Its rim mixes with the ground, and is left out.
HEART, RIM = 0.6, 5
# In pixels at `SIDE`: the trails and offsets that are tried, and what counts as lighting.
LENGTHS, OFFSETS, LIGHTING = range(4, 34, 3), np.arange(-2, 5.1, 0.5), 6
MARGIN = 24
# Stripes match at several offsets, so each pixel of offset must lower the error by this share.
RELUCTANCE = 0.05
# A line that leaves more of the long shot's detail unexplained is not its blur.
MOST_UNEXPLAINED = 0.6


def fast_subject_shift(blurred: Array, warped: Array, flow: Array, linear: bool) -> Array:
    """(H, W, 2): what to add to `flow`, which gave the `warped` guide."""
    shape = fitted(blurred.shape, SIDE)
    own = resize(flow, shape)
    own = own - np.median(own, axis=(0, 1))
    distance, change = np.linalg.norm(own, axis=2), np.zeros_like(own)
    count, parts = connected_parts(distance > HEART * FAST)
    sizes = np.bincount(parts[distance > FAST], minlength=count)
    for label in np.flatnonzero(sizes > LEAST_SHARE * parts.size):
        furthest = np.quantile(distance[parts == label], 0.9)
        heart = ((parts == label) & (distance > HEART * furthest)).view(np.uint8)
        heading = own[heart > 0].mean(axis=0)
        heading /= np.linalg.norm(heading) + 1e-9
        window = bounding_window(heart, MARGIN, shape)
        inside = cv2.erode(heart, np.ones((RIM, RIM), np.uint8))[window] > 0
        if inside.any():
            long, short = (resize(shot, shape)[window] for shot in (blurred, warped))
            share = np.minimum(distance / (HEART * furthest), 1) * (parts == label)
            change += share[..., None] * heading * _offset(long, short, inside, heading, linear)
    return resize(change * np.float32(len(blurred) / shape[0]), blurred.shape)


def _offset(long: Array, short: Array, inside: Array, heading: Array, linear: bool) -> float:
    """How far along `heading` the `short` shot, smeared that way, best matches the `long` one."""
    light, errors = to_linear(short) if linear else short, np.full(len(OFFSETS), np.inf)
    theirs = long - softened(long, LIGHTING)
    for length in LENGTHS:
        smeared = cv2.filter2D(light, -1, line_kernel(length, -math.atan2(*heading[::-1])))
        smeared = to_encoded(smeared) if linear else smeared
        ours = smeared - softened(smeared, LIGHTING)
        for index, offset in enumerate(OFFSETS):
            back = np.column_stack([np.eye(2), -offset * heading])
            moved = cv2.warpAffine(ours, back, inside.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
            errors[index] = min(errors[index], np.abs(moved - theirs)[inside].mean())
    if errors.min() > MOST_UNEXPLAINED * np.abs(theirs)[inside].mean():
        return 0.0
    return float(OFFSETS[np.argmin(errors * (1 + RELUCTANCE * np.abs(OFFSETS)))])
