"""Benchmark inputs, made once from scikit-image's CC0 and public-domain photographs."""

import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image
from skimage import data

from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.model import Metadata, Photo
from deblur_cli.settings.synth import SynthSettings
from deblur_cli.simulate.shots import synthesise, synthesise_burst

CACHE = Path("build/bench/inputs")
PHOTOGRAPHS = ("astronaut", "coffee", "chelsea", "rocket")
CELL = 300


def photograph(name):
    return getattr(data, name)().astype(np.float32) / 255


def collage(width, height, rng):
    """Turned and rescaled parts of the photographs: sharp at any size, and never repeating."""
    photographs = [photograph(name) for name in PHOTOGRAPHS]
    scene = np.empty((height, width, 3), np.float32)
    for top in range(0, height, CELL):
        for left in range(0, width, CELL):
            source = photographs[rng.integers(len(photographs))]
            centre = rng.uniform(0.3, 0.7, 2) * source.shape[1::-1]
            matrix = cv2.getRotationMatrix2D(centre, rng.uniform(0, 360), rng.uniform(0.7, 1))
            matrix[:, 2] += CELL / 2 - centre
            cell = scene[top : top + CELL, left : left + CELL]
            cell[:] = cv2.warpAffine(
                source, matrix, cell.shape[1::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
            )
    return scene.clip(0, 1, out=scene)


def camera_exif():
    """A folder is grouped into bursts by when its shots were taken."""
    exif, tags = Image.Exif(), ExifTags.Base
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {tags.DateTimeOriginal: "2024:05:01 12:00:00", tags.ExposureTime: 0.125}
    )
    return exif.tobytes()


@dataclass(frozen=True)
class Inputs:
    """`count` scenes, in the folders sharp, blurred and noisy, with kernels for uniform shake.

    With `burst`, there are only that many shots of one scene, in the folder burst.
    """

    width: int
    height: int
    grey: bool = False
    blur: str = "shake"
    count: int = 1
    burst: int = 0

    def folder(self):
        kind = "grey" if self.grey else "colour"
        folder = CACHE / f"{self.width}x{self.height}-{kind}-{self.blur}-{self.count}"
        folder = folder.with_name(f"{folder.name}-{self.burst}") if self.burst else folder
        if not folder.exists():
            # In another process: Linux starts a child's peak memory at its parent's.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(self._make, folder).result()
        return folder

    def _make(self, folder):
        partial = folder.with_name("partial")
        shutil.rmtree(partial, ignore_errors=True)
        (partial / "kernels").mkdir(parents=True)
        extent = min(61, round(15 + max(self.width, self.height) / 100))
        settings = SynthSettings(blur=self.blur, size=extent, roll=2.5, blurred_noise=2)
        for index in range(self.count):
            rng = np.random.default_rng(index)
            sharp = collage(self.width, self.height, rng)
            sharp = cv2.cvtColor(sharp, cv2.COLOR_RGB2GRAY) if self.grey else sharp
            if self.burst:
                wanted = settings.model_copy(
                    update={"burst": self.burst, "roll": 30 / self.width**0.6}
                )
                taken = Metadata(exif=camera_exif())
                for number, shot in enumerate(synthesise_burst(sharp, wanted, rng)):
                    write_photo(partial / "burst" / f"{number}.jpg", Photo(shot, metadata=taken))
                continue
            shots = synthesise(sharp, settings, rng)
            trees = {"sharp": sharp, "blurred": shots.blurred, "noisy": shots.noisy}
            for tree, pixels in trees.items():
                write_photo(partial / tree / f"{index}.jpg", Photo(pixels))
            if self.blur == "shake":
                np.save(partial / "kernels" / f"{index}.npy", shots.blur)
        partial.rename(folder)
