"""Gather the openly licensed photographs and fonts that training scenes are made from."""

import shutil
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path

import cv2

from deblur_cli.core.arrays import resize

LONG_SIDE = 1400
# Debian package: (where a picture lies below usr/share, the pictures that are sharp photographs).
WALLPAPERS = {
    "lomiri-wallpapers-16.04": (
        "backgrounds/{}_by_*.jpg",
        "Bridge Dragonfly Picture_0B Picture_1A Wine aitzgorri free friends greentock life "
        "picosdeeuropa seeding sunset",
    ),
    "lomiri-wallpapers-20.04": ("backgrounds/{}_by_*.jpg", "Kleiber"),
    "mate-backgrounds": (
        "backgrounds/mate/*/{}.jpg",
        "Elephants Dune Garden RainDrops TwoWings YellowFlower",
    ),
    "plasma-workspace-wallpapers": (
        "wallpapers/{}/contents/images/2560x1600.jpg",
        "BytheWater ColdRipple ColorfulCups EveningGlow FallenLeaf Grey Kite OneStandsOut Path",
    ),
}
FONTS = "fonts-dejavu-core"
SCIKIT_IMAGE = (
    "astronaut.png brick.png camera.png chelsea.png coffee.png coins.png grass.png gravel.png "
    "hubble_deep_field.jpg ihc.png rocket.jpg"
)


def gather_sources(folder: Path) -> None:
    """Fill `folder` from Debian's packages and scikit-image's wheel."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["apt-get", "download", *WALLPAPERS, FONTS], cwd=scratch, check=True)
        for package in Path(scratch).glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, scratch], check=True)
        share = Path(scratch, "usr/share")
        folder.mkdir(parents=True)
        for pattern, names in WALLPAPERS.values():
            for name in names.split():
                (path,) = share.glob(pattern.format(name))
                _save_reduced(path, folder / f"{name}.jpg")
        for font in share.glob("fonts/**/*.ttf"):
            shutil.copy(font, folder)
    for name in SCIKIT_IMAGE.split():
        (folder / name).write_bytes((files("skimage") / "data" / name).read_bytes())


def _save_reduced(source: Path, target: Path) -> None:
    """Shrinking removes the original's noise, softness and JPEG blocks."""
    pixels = cv2.imread(str(source))
    assert pixels is not None
    scale = LONG_SIDE / max(pixels.shape)
    small = resize(pixels, (round(pixels.shape[0] * scale), round(pixels.shape[1] * scale)))
    full_chroma = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    cv2.imwrite(str(target), small, [cv2.IMWRITE_JPEG_QUALITY, 97, *full_chroma])
