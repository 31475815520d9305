"""Render the pages that the `text` weights are learned on: python samples/render_text.py FOLDER"""

import sys
from pathlib import Path

import cv2
import numpy as np

from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.model import Photo

PAGES, SIDE, OVERSAMPLING = 100, 320, 2
FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_PLAIN, cv2.FONT_HERSHEY_COMPLEX)
# Common letters are repeated, and the spaces make words.
LETTERS = list("eeeetttaaaoooiinnsshhrrdlcumwfgypbvk        TAISMW0123.,")


def page(rng):
    """Lines of random words in one font and size; one page in five is light on dark."""
    side = SIDE * OVERSAMPLING
    ink = np.zeros((side, side), np.uint8)
    height = round(OVERSAMPLING * 2 ** rng.uniform(3.3, 5.5))
    font = int(rng.choice(FONTS)) | cv2.FONT_ITALIC * int(rng.random() < 0.2)
    thickness = 1 + int(rng.random() < 0.25)
    scale = cv2.getFontScaleFromHeight(font, height, thickness)
    for baseline in range(height, side + height, round(height * rng.uniform(1.3, 2))):
        line = "".join(rng.choice(LETTERS, 90))
        cv2.putText(ink, line, (0, baseline), font, scale, 255, thickness, cv2.LINE_AA)
    cover = cv2.resize(ink, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    paper, print_ = rng.uniform(0.75, 1), rng.uniform(0, 0.2)
    if rng.random() < 0.2:
        paper, print_ = print_, paper
    return paper + cover * (print_ - paper)


if __name__ == "__main__":
    for index in range(PAGES):
        write_photo(Path(sys.argv[1], f"{index}.png"), Photo(page(np.random.default_rng(index))))
