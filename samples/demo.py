"""Deblur the sample pair and draw the before and after: python samples/demo.py [FOLDER]"""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.model import Photo
from deblur_cli.metrics import psnr

HERE = Path(__file__).parent


def captioned(pixels, caption):
    band = np.full((30, pixels.shape[1], 3), 255, np.uint8)
    cv2.putText(band, caption, (4, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (40, 40, 40), 1, cv2.LINE_AA)
    panel = np.vstack([band.astype(np.float32) / 255, pixels])
    return np.pad(panel, ((0, 4), (4, 4), (0, 0)), constant_values=1)


def main(folder):
    blurred, noisy, sharp = (HERE / tree / "coffee.jpg" for tree in ("blurred", "noisy", "sharp"))
    result, picture = folder / "coffee.png", folder / "before-after.png"
    command = ["pair-deblur", blurred, noisy, "-o", result, "--overwrite"]
    subprocess.run([sys.executable, "-m", "deblur_cli", *command], check=True)

    before, short, after, truth = (read_photo(p).pixels for p in (blurred, noisy, result, sharp))
    panels = [
        captioned(before, f"Long exposure: {psnr(before, truth):.1f} dB"),
        captioned(short, "Short exposure"),
        captioned(after, f"deblur pair-deblur: {psnr(after, truth):.1f} dB"),
    ]
    write_photo(picture, Photo(np.hstack(panels)))
    print(f"Before and after: {picture}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "build/demo"))
