"""The HTML report in headless Chromium."""

import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.model import Photo
from deblur_cli.report.outcome import Outcome
from deblur_cli.report.page import render_page
from deblur_cli.report.pictures import compare_photos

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
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or surprises.append(r.url))
        page.goto(path.as_uri())
        loaded = "image => Object.assign(new Image(), {src: image.src}).decode()"
        page.evaluate(f"Promise.all([...document.images].slice(0, 50).map({loaded}))")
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
    assert page.locator(".card b").all_inner_texts() == NAMES
    assert NAMES[2] in page.locator("p.problem").text_content()
    assert page.locator("tfoot td").first.inner_text() == "mean"
    page.locator(".card").first.click()
    page.wait_for_function(
        "[...document.querySelectorAll(':target img')].every(i => i.naturalWidth)"
    )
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
    assert page.locator("h2").text_content() == NAMES[0]
    assert page.locator(".kernel").count() == 1
    assert "kernel_size" in page.locator("table").inner_text()
    assert "nonblind.final_prior" in page.locator("#settings").text_content()


def test_a_thousand_pictures_are_filtered_sorted_and_stepped_through(
    tmp_path, photograph, open_page
):
    photo = Photo(cv2.resize(photograph, (1200, 900)))
    pictures = compare_photos(photo, photo, 1000)
    outcomes = [
        Outcome(
            "sharp" if n % 4 else "deblurred",
            {"confidence": 1 - n / 2000},
            {},
            pictures,
            name=f"{n}.jpg",
        )
        for n in range(1000)
    ]
    (tmp_path / "page.html").write_bytes(render_page("deblur blind-deblur", outcomes, "deblur", {}))
    assert (tmp_path / "page.html").stat().st_size < 90e6
    page = open_page(tmp_path / "page.html")
    names = page.locator(".card:not([hidden]) b")
    assert names.first.text_content() == "999.jpg"
    page.select_option("#status", "deblurred")
    assert (names.count(), names.first.text_content()) == (250, "996.jpg")
    page.select_option("#order", "confidence -1")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    names.first.click()
    page.locator(":target [data-step='1']").click()
    assert page.locator(":target h2").inner_text() == "4.jpg"
    page.keyboard.press("Escape")
    assert page.locator("section:target").count() == 0
