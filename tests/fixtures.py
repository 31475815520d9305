"""Builders of test files, shared by the quick and the full suite."""

import io
import os
import signal
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

from deblur_cli.analysis.picture import Analysis
from deblur_cli.blind.scene import Scene
from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.model import Metadata, Photo

# Asymmetric, so that a flipped or shifted kernel shows.
KERNEL = np.array([[0, 0, 0, 1, 2], [0, 1, 4, 3, 0], [2, 3, 0, 0, 0]], np.float32) / 16
QUICK = ("--final-prior", "tv", "--tone", "encoded")


def blurred(sharp, kernel=KERNEL):
    return cv2.filter2D(sharp, -1, kernel[::-1, ::-1].copy(), borderType=cv2.BORDER_REFLECT)


def scene_of(picture):
    return Scene(Analysis(picture), "encoded")


def save(path, pixels, dtype="uint8", exif=b""):
    write_photo(Path(path), Photo(pixels, np.dtype(dtype), metadata=Metadata(exif=exif)))


def files_under(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def camera_exif(taken="2024:05:01 20:00:00", seconds=0.5, **more):
    exif = Image.Exif()
    exif[Base.Model] = "Test camera"
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: taken,
        Base.ExposureTime: float(seconds),
        **{Base[name]: value for name, value in more.items()},
    }
    return exif.tobytes()


def square_or_die(number):
    """Work for a pool, which must be able to import it."""
    if number < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


def png_header_only(width, height):
    """Claims this size, but holds one pixel."""
    stream = io.BytesIO()
    Image.new("L", (1, 1)).save(stream, "PNG")
    data = stream.getvalue()
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
