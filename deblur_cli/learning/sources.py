"""Reading the photographs and fonts that training scenes are made from."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from deblur_cli.core.arrays import Array, resize
from deblur_cli.errors import DeblurError
from deblur_cli.simulate.everyday import Sources

# Photographs are held in memory, shrunk, which also removes their noise and JPEG blocks.
MOST_PHOTOGRAPHS = 400
LONG_SIDE = 1400


@lru_cache(maxsize=1)
def read_sources(photos: Path, fonts: Path | None) -> Sources:
    """From two folders, at any depth. Of too many photographs, an evenly spaced part is taken."""
    paths = [p for p in sorted(photos.rglob("*")) if p.is_file() and cv2.haveImageReader(str(p))]
    if not paths:
        raise DeblurError(f"{photos}: no photographs in this folder")
    faces = sorted(fonts.rglob("*.[tToO][tT][fF]")) if fonts else []
    if fonts and not faces:
        raise DeblurError(f"{fonts}: no TrueType fonts in this folder")
    step = -(-len(paths) // MOST_PHOTOGRAPHS)
    return Sources([_read_reduced(path) for path in paths[::step]], faces)


def _read_reduced(path: Path) -> Array:
    pixels = cv2.imread(str(path))
    if pixels is None:
        raise DeblurError(f"{path}: cannot be read")
    shape = np.ceil(np.multiply(pixels.shape[:2], min(1, LONG_SIDE / max(pixels.shape))))
    return cv2.cvtColor(resize(pixels, tuple(shape.astype(int))), cv2.COLOR_BGR2RGB)
