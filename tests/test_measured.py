"""Measured light: tone from the file, flux, point spread functions, channels and transparency."""

import json
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from fixtures import KERNEL, QUICK, blurred, save
from PIL import Image
from skimage.restoration import richardson_lucy

from deblur_cli import NonblindSettings, Photo, deconvolve, read_kernel, read_photo, write_photo
from deblur_cli.core.kernels import disk_kernel
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.files.photo.metadata import colour
from deblur_cli.files.photo.model import Metadata
from deblur_cli.metrics import psnr
from deblur_cli.simulate.emission import detect, filaments, moffat, stars

PSF, SKY, DISK = moffat(3.5), 200, disk_kernel(3)
PLACES = [(y, x) for y in (30, 80, 130) for x in (30, 80, 130)]


@pytest.fixture
def star_file(deblur):
    """Nine stars, of which the brightest would pass 65535 if it were sharp. Gives their fluxes."""
    scene, fluxes = np.full((160, 160), SKY, np.float32), np.geomspace(5e4, 8e5, 9)
    scene[*np.transpose(PLACES)] += fluxes
    tifffile.imwrite("stars.tif", detect(np.random.default_rng(0), scene, PSF).round().astype("u2"))
    np.save("psf.npy", PSF)
    return fluxes


@pytest.mark.parametrize("options", [(), ("--tone", "linear"), ("--tone", "encoded")])
def test_stars_keep_their_flux_and_grow_no_rings(deblur, star_file, options):
    done = deblur("nonblind", "stars.tif", "psf.npy", "-o", "out.tif", "--json", *options)
    facts, result = json.loads(done.stdout), tifffile.imread("out.tif")
    assert (facts["final_prior"], facts["provenance"]["network"]) == ("poisson", False)
    assert result.dtype == np.float32 and "written as float" in done.stderr
    assert (result - SKY).sum() == pytest.approx(star_file.sum(), rel=0.01)
    for (y, x), flux in zip(PLACES, star_file, strict=True):
        assert (result[y - 4 : y + 5, x - 4 : x + 5] - SKY).sum() == pytest.approx(flux, rel=0.03)
    assert result.min() > SKY - SKY**0.5


def test_depth_is_as_asked(deblur, star_file):
    command = ("nonblind", "stars.tif", "psf.npy", "--depth")
    assert "clipped" in deblur(*command, "16", "-o", "16.tif").stderr
    assert tifffile.imread("16.tif").max() == 65535
    deblur(*command, "8", "-o", "8.png")
    assert read_photo("8.png").dtype == np.uint8
    assert deblur(*command, "float", "-o", "float.png").exit_code == 2


def test_a_photograph_written_as_float_keeps_its_tone(deblur, photograph):
    save("in.png", photograph[:64, :64])
    deblur("nonblind", "in.png", "disk:1", "-o", "out.tif", "--depth", "float", *QUICK)
    result = read_photo("out.tif")
    assert result.dtype == np.float32 and not result.is_linear
    assert result.pixels.mean() == pytest.approx(photograph[:64, :64].mean(), abs=0.01)


@pytest.mark.parametrize(("draw", "brightest"), [(stars, 3e5), (filaments, 400)])
def test_the_poisson_prior_beats_richardson_lucy(draw, brightest):
    rng, inner = np.random.default_rng(1), np.s_[20:-20, 20:-20]
    scene = draw(rng, (128, 128), brightest) + 20
    shot = detect(rng, scene, PSF).clip(0)
    ours = deconvolve(shot, PSF, NonblindSettings(final_prior="poisson")).image
    theirs = (richardson_lucy(shot, PSF, rounds, clip=False) for rounds in (10, 30, 90))
    assert np.std((ours - scene)[inner]) < min(np.std((x - scene)[inner]) for x in theirs)


def profile(gamma):
    white, primaries = (0.3127, 0.329, 1), (0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1)
    return bytes(imagecodecs.cms_profile("rgb", whitepoint=white, primaries=primaries, gamma=gamma))


@pytest.mark.parametrize(
    ("name", "dtype", "gamma", "metadata"),
    [
        ("prophoto.tif", "u2", 1.8, Metadata(icc=profile(1.8))),
        ("profile.tif", "u2", 1.0, Metadata(icc=profile(1.0))),
        ("chunk.png", "u2", 1.5, Metadata(png_colour=((b"gAMA", (66667).to_bytes(4)),))),
        ("code.png", "u2", 1.0, Metadata(colour_code=colour.LINEAR_SRGB)),
        ("float.tif", "f4", 1.0, Metadata()),
    ],
)
def test_tone_comes_from_the_file(deblur, photograph, name, dtype, gamma, metadata):
    light = to_linear(photograph[:96, :96])
    shot = blurred(light, DISK).clip(0)
    save("srgb.png", to_encoded(shot), "uint16")
    write_photo(name, Photo(shot ** (1 / gamma), np.dtype(dtype), metadata=metadata))
    for source in ("srgb.png", name):
        deblur(
            "nonblind", source, "disk:3", "-o", "out/", "--tone", "linear", "--final-prior", "tv"
        )
    result = read_photo(f"out/{name}").pixels.clip(0, 1) ** gamma
    assert psnr(to_encoded(result), read_photo("out/srgb.png").pixels) > 45
    assert result.sum() == pytest.approx(shot.sum(), rel=0.01)


@pytest.mark.parametrize("metadata", [Metadata(), Metadata(icc=profile(1.0))])
def test_linear_data_look_right_as_jpeg(deblur, photograph, metadata):
    write_photo("in.tif", Photo(to_linear(photograph), np.dtype("f4"), metadata=metadata))
    deblur("nonblind", "in.tif", "disk:2", "-o", "out.jpg", *QUICK)
    result = read_photo("out.jpg")
    assert not result.is_linear
    assert result.pixels.mean() == pytest.approx(photograph.mean(), abs=0.02)


@pytest.mark.parametrize("suffix", [".tif", ".npy", ".csv"])
def test_a_pedestal_goes_and_wings_stay(tmp_path, suffix):
    gaussian = cv2.getGaussianKernel(11, 2.5, cv2.CV_32F)
    write = {".tif": tifffile.imwrite, ".npy": np.save, ".csv": np.savetxt}[suffix]
    for kernel, pedestal in ((gaussian * gaussian.T, 0), (PSF, 0), (PSF, 0.05 * PSF.max())):
        write(tmp_path / f"k{suffix}", kernel + np.float32(pedestal))
        assert (
            np.abs(read_kernel(tmp_path / f"k{suffix}").blur - kernel).sum()
            < 0.02 * bool(pedestal) + 1e-5
        )


def test_a_colour_psf_acts_per_channel(deblur, photograph):
    sharp = photograph[:96, :96]
    kernels = [np.pad(disk_kernel(radius), 4 - radius) for radius in (4, 1, 3)]
    save("in.png", np.dstack([blurred(sharp[..., n], k) for n, k in enumerate(kernels)]), "uint16")
    tifffile.imwrite("psf.tif", np.dstack(kernels), photometric="rgb")
    assert deblur("nonblind", "in.png", "psf.tif", "-o", "out.png", *QUICK).exit_code == 0
    before, after = (read_photo(name).pixels for name in ("in.png", "out.png"))
    for n in range(3):
        assert psnr(after[..., n], sharp[..., n]) > psnr(before[..., n], sharp[..., n]) + 3


def test_a_faint_ghost_is_fully_undone(photograph):
    kernel = np.zeros((1, 13), np.float32)
    kernel[0, [6, 12]] = 0.85, 0.15
    result = deconvolve(blurred(photograph, kernel), kernel, NonblindSettings(tone="encoded"))
    assert psnr(result.image[:, 20:-20], photograph[:, 20:-20]) > 45


def test_a_three_dimensional_psf_is_refused_as_such(deblur, star_file):
    np.save("deep.npy", [PSF] * 5)
    tifffile.imwrite("deep.tif", np.array([PSF] * 5))
    for name in ("deep.npy", "deep.tif"):
        assert "three-dimensional" in deblur("nonblind", "stars.tif", name, "-o", "x.tif").stderr


def cells(count):
    rng = np.random.default_rng(0)
    shots = [detect(rng, filaments(rng, (96, 128), 900) + 100, PSF) for _ in range(count)]
    np.save("psf.npy", PSF)
    return np.array(shots).round().astype("u2")


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "ZCYX", "unit": "um", "Labels": list("abcd")}},
        {"imagej": True, "truncate": True, "metadata": {"axes": "ZCYX", "unit": "um"}},
        {"ome": True, "metadata": {"axes": "ZCYX", "PhysicalSizeX": 0.1}},
    ],
)
def test_a_stack_is_restored_page_by_page_with_its_metadata(deblur, options):
    stack = cells(4).reshape(2, 2, 96, 128)
    tifffile.imwrite("in.tif", stack, resolution=(10, 10), photometric="minisblack", **options)
    done = deblur("nonblind", "in.tif", "psf.npy", "-o", "out.tif", "--json", "--depth", "float")
    assert json.loads(done.stdout)["pages"] == 4
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        assert after.series[0].axes == "ZCYX" and after.pages[0].resolution == (10, 10)
        assert after.imagej_metadata == before.imagej_metadata
        assert after.ome_metadata == (
            (before.is_ome and before.ome_metadata.replace("uint16", "float")) or None
        )
        result = after.asarray()
    np.testing.assert_allclose(result.sum((2, 3)), stack.sum((2, 3)), rtol=0.01)
    assert (result.max((2, 3)) > 1.5 * stack.max((2, 3))).all()
    assert "only a TIFF" in deblur("nonblind", "in.tif", "psf.npy", "-o", "out.png").stderr


def test_pages_of_other_sizes_stay_in_one_file(deblur, photograph):
    pages = [Image.fromarray(np.uint8(255 * photograph[:side, :80])) for side in (64, 48)]
    pages[0].save("in.tif", save_all=True, append_images=pages[1:])
    deblur("nonblind", "in.tif", "disk:1", "-o", "out.tif", *QUICK)
    assert [page.shape for page in tifffile.TiffFile("out.tif").pages] == [(64, 80, 3), (48, 80, 3)]


def test_an_extra_channel_is_restored_and_stays_extra(deblur):
    channels = np.dstack([*cells(2)])
    tifffile.imwrite("in.tif", channels, photometric="minisblack", extrasamples=["unspecified"])
    deblur("nonblind", "in.tif", "psf.npy", "-o", "out.tif")
    page = tifffile.TiffFile("out.tif").pages[0]
    assert page.extrasamples == (0,)
    assert (page.asarray().max((0, 1)) > 1.5 * channels.max((0, 1))).all()


@pytest.mark.parametrize(
    "command", [("nonblind", "in.png", "k.npy", *QUICK), ("pair-deblur", "in.png", "short.png")]
)
def test_what_lies_under_clear_pixels_has_no_say(deblur, photograph, command):
    sharp, alpha = photograph[:96, :128], np.ones((96, 128), np.float32)
    alpha[:, 90:] = 0
    np.save("k.npy", KERNEL)
    save("short.png", sharp / 2)
    results = []
    for hidden in (blurred(sharp), 0):
        write_photo(
            "in.png", Photo(np.where(alpha[..., None], blurred(sharp), hidden), alpha=alpha)
        )
        assert deblur(*command, "-o", "out.png", "--overwrite").exit_code == 0
        results.append(read_photo("out.png").pixels[:, :90])
    np.testing.assert_array_equal(*results)
    assert psnr(results[0], sharp[:, :90]) > psnr(blurred(sharp)[:, :90], sharp[:, :90]) + 3


def test_nan_is_unknown_and_stays(deblur, star_file):
    shot = tifffile.imread("stars.tif").astype("f4")
    shot[50:56] = np.nan
    tifffile.imwrite("holes.tif", shot)
    assert deblur("nonblind", "holes.tif", "psf.npy", "-o", "out.tif").exit_code == 0
    result = tifffile.imread("out.tif")
    np.testing.assert_array_equal(np.isnan(result), np.isnan(shot))
    assert np.nansum(result - SKY) == pytest.approx(star_file.sum(), rel=0.01)
    assert Path("out.tif").exists() and deblur("inspect", "holes.tif").exit_code == 0


@pytest.mark.parametrize("command", [("nonblind", "in.tif", "disk:2"), ("blind-deblur", "in.tif")])
@pytest.mark.parametrize(
    "photo",
    [
        Photo(np.ones((40, 40), "f4"), alpha=np.zeros((40, 40), "f4")),
        Photo(np.full((40, 40), np.nan, "f4"), np.dtype("f4")),
    ],
)
def test_a_picture_with_nothing_known_comes_back(deblur, command, photo):
    write_photo("in.tif", photo)
    assert deblur(*command, "-o", "out.tif").exit_code == 0
    np.testing.assert_array_equal(read_photo("out.tif").pixels, photo.pixels)
