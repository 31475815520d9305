"""Deblur one shot, a pair and a burst, and draw the results: python samples/demo.py [FOLDER]"""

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


def deblur(*words):
    subprocess.run([sys.executable, "-m", "deblur_cli", *words, "--overwrite"], check=True)


def main(folder):
    blurred, noisy, sharp = (HERE / tree / "coffee.jpg" for tree in ("blurred", "noisy", "sharp"))
    fused, merged, picture = (folder / f"{n}.png" for n in ("coffee", "burst", "before-after"))
    single = folder / "single.png"
    deblur("blind-deblur", blurred, "-o", single)
    deblur("pair-deblur", blurred, noisy, "-o", fused)
    deblur("synth", sharp, "-o", folder, "--burst", "4")
    shots = sorted(folder.glob("bursts/coffee/*.png"))
    deblur("burst-deblur", *shots, "--reference", shots[0], "-o", merged)

    def panel(path, caption, scored=True):
        pixels = read_photo(path).pixels
        score = f": {psnr(pixels, read_photo(sharp).pixels):.1f} dB"
        return captioned(pixels, caption + score * scored)

    alone = [
        panel(blurred, "One shaken shot"),
        panel(sharp, "The scene", scored=False),
        panel(single, "deblur blind-deblur"),
    ]
    pair = [
        panel(blurred, "Long exposure"),
        panel(noisy, "Short exposure", scored=False),
        panel(fused, "deblur pair-deblur"),
    ]
    burst = [
        panel(shots[0], "First of four shots"),
        panel(shots[1], "Second", scored=False),
        panel(merged, "deblur burst-deblur"),
    ]
    write_photo(picture, Photo(np.vstack([np.hstack(row) for row in (alone, pair, burst)])))
    print(f"Before and after: {picture}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "build/demo"))
