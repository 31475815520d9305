"""Sharp pictures that no shipped network trained on, from scikit-image and scikit-learn."""

from importlib.metadata import distribution

import cv2
import numpy as np

from deblur_cli import Photo, read_photo, write_photo
from deblur_cli.files.photo.metadata.colour import profile
from deblur_cli.files.photo.model import Metadata

# Without a profile, floats are taken for linear light.
ENCODED = Metadata(profile(Metadata(), is_grey=False, even_srgb=True))


def _sample(package, path, scale):
    pixels = read_photo(distribution(package).locate_file(path)).pixels
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _with_lamps(scene):
    """At night, with lamps far brighter than white."""
    night = scene * 0.6
    for x, y in np.random.default_rng(0).uniform(0.1, 0.9, (9, 2)) * scene.shape[1::-1]:
        cv2.circle(night, (int(x), int(y)), 2, (3.0, 2.8, 2.4), cv2.FILLED)
    return night


def write_pictures(folder):
    """Each as NAME.png. One that is brighter than white is also written whole, as NAME.tif."""
    temple = _sample("scikit-learn", "sklearn/datasets/images/china.jpg", 0.6)
    motorcycle = _sample("scikit-image", "skimage/data/motorcycle_left.png", 0.5)
    page = _sample("scikit-image", "skimage/data/page.png", 1)
    pictures = {
        "temple": temple,
        "flower": _sample("scikit-learn", "sklearn/datasets/images/flower.jpg", 0.5),
        "motorcycle": motorcycle,
        "motorcycle-right": _sample("scikit-image", "skimage/data/motorcycle_right.png", 0.5),
        "retina": _sample("scikit-image", "skimage/data/retina.jpg", 0.25),
        "grey": cv2.cvtColor(motorcycle, cv2.COLOR_RGB2GRAY),
        "page": page,
        "white-page": np.minimum(page / cv2.GaussianBlur(page, (0, 0), 15), 1),
        "night": _with_lamps(temple),
        # Wider than a tile, and than the size at which pairs are aligned.
        "panorama": np.hstack([temple, temple[:, ::-1], temple[::-1]]),
    }
    for name, pixels in pictures.items():
        write_photo(folder / f"{name}.png", Photo(pixels))
        if pixels.max() > 1.01:
            write_photo(folder / f"{name}.tif", Photo(pixels, np.dtype(np.float32), None, ENCODED))
