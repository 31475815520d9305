"""The HTML report in headless Chromium."""

import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.model import Photo

NAMES = ['"><img src=x onerror=alert(1)>.png', "$title & 'b' [1] #%20.png", "夜景 é.png"]
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture
def open_page(browser):
    """Opens a file; afterwards, checks that it loaded nothing else and raised nothing."""
    page, surprises = browser.new_page(), []
    page.on("pageerror", surprises.append)
    page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))

    def go(path):
        page.on("request", lambda r: r.url == path.as_uri() or surprises.append(r.url))
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield go
    page.close()
    assert not surprises


def test_eval_page_shows_names_as_text_and_its_slider_moves(deblur, tmp_path, open_page):
    for name in NAMES:
        write_photo(tmp_path / "truth" / name, Photo(np.ones((300, 600, 3), np.float32)))
    for name in NAMES[:2]:
        write_photo(tmp_path / "out" / name, Photo(np.zeros((300, 600, 3), np.float32)))
    assert deblur("eval", "out", "truth", "--report", "page.html", "-j", 1).exit_code == 1
    page = open_page(tmp_path / "page.html")
    assert page.locator("h2").all_inner_texts() == NAMES
    assert NAMES[2] in page.locator("p.problem").inner_text()
    assert page.locator(".details img").first.bounding_box()["width"] == 256

    slider = page.locator(".slider").first
    for x in (150, 450):
        slider.click(position={"x": x, "y": 150})
        shot = cv2.imdecode(np.frombuffer(slider.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
        assert np.sum(shot[150] < 128) == pytest.approx(x, abs=8)


def test_deblurring_page_shows_the_kernel(deblur, tmp_path, photograph, open_page):
    write_photo(tmp_path / NAMES[0], Photo(cv2.blur(photograph, (9, 1))))
    done = deblur("nonblind", NAMES[0], "motion:9,0", "-o", "out.png", "--final-prior", "tv",
                  "--report", "page.html")  # fmt: skip
    assert done.exit_code == 0
    page = open_page(tmp_path / "page.html")
    assert page.locator("h2").inner_text() == NAMES[0]
    assert page.locator(".kernel").count() == 1
    assert "kernel_size" in page.locator("table").inner_text()
