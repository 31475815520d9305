"""Rebuild the samples from scikit-image's photographs: python samples/make.py"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from skimage import data

from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.model import Photo

HERE = Path(__file__).parent
SYNTH_OPTIONS = {
    "coffee": "--blur roll --size 21 --roll 1.5 --stops 4 --seed 1",
    "astronaut": "--blur shake --size 23 --seed 1",
}

for name, options in SYNTH_OPTIONS.items():
    sharp = HERE / "sharp" / f"{name}.jpg"
    write_photo(sharp, Photo(getattr(data, name)().astype(np.float32) / 255))
    command = ["synth", str(sharp), "-o", str(HERE), "--format", "jpeg", "--overwrite"]
    subprocess.run([sys.executable, "-m", "deblur_cli", *command, *options.split()], check=True)
