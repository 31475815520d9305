"""Photographs in and out: depth, alpha, orientation, profile and EXIF, and refusals."""

import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from fixtures import camera_exif, png_header_only
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo

from deblur_cli.analysis.levels import Levels
from deblur_cli.files.disk import FileError
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.exif import exposure, focal_length_pixels
from deblur_cli.files.photo.model import Photo

SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif"]


@pytest.fixture
def picture(photograph):
    return Image.fromarray(np.rint(photograph[:48, :64] * 255).astype(np.uint8))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
@pytest.mark.parametrize("bands", [1, 2, 3, 4])
def test_every_depth_and_channel_count_survives_exactly(tmp_path, dtype, bands):
    rng = np.random.default_rng(0)
    low, high = (-3, 900) if dtype == "float32" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    stored = rng.uniform(low, high, (9, 14, bands)).astype(dtype).squeeze()
    alpha = {"extrasamples": ["unassalpha"]} if bands % 2 == 0 else {}
    tifffile.imwrite(
        tmp_path / "in.tif", stored, photometric="rgb" if bands > 2 else "minisblack", **alpha
    )
    photo = read_photo(tmp_path / "in.tif")
    assert photo.pixels.shape == ((9, 14, 3) if bands > 2 else (9, 14))
    if dtype.startswith("uint"):
        write_photo(tmp_path / "between.png", photo)
        photo = read_photo(tmp_path / "between.png")
    write_photo(tmp_path / "out.tif", photo)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), stored, strict=True)


def test_planar_tiff_is_interleaved(tmp_path):
    planes = np.arange(3 * 8 * 10, dtype=np.uint8).reshape(3, 8, 10)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    np.testing.assert_allclose(
        read_photo(tmp_path / "a.tif").pixels * 255, planes.transpose(1, 2, 0)
    )


def test_a_tiff_with_private_tags_is_read(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.full((8, 8), 51, np.uint8),
        extratags=[(65000, "s", 0, "scope", True)],
    )
    np.testing.assert_allclose(read_photo(tmp_path / "a.tif").pixels, 0.2)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, picture, orientation):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    picture.save(tmp_path / "in.png", exif=exif, xmp=b'<x tiff:Orientation="%d"/>' % orientation)
    write_photo(tmp_path / "out.png", read_photo(tmp_path / "in.png"))
    before, after = (
        ImageOps.exif_transpose(Image.open(tmp_path / f"{n}.png")) for n in ("in", "out")
    )
    np.testing.assert_array_equal(after, before)
    assert Image.open(tmp_path / "out.png").size == before.size


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_profile_and_exif_survive_every_format(tmp_path, picture, suffix):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = camera_exif("2024:05:01 20:00:07", 0.25)
    picture.save(tmp_path / "in.png", exif=exif, icc_profile=profile)
    write_photo(tmp_path / f"out{suffix}", read_photo(tmp_path / "in.png"))

    written = Image.open(tmp_path / f"out{suffix}")
    assert written.info["icc_profile"] == profile
    assert written.getexif()[Base.Model] == "Test camera"
    assert written.getexif().get_ifd(IFD.Exif)[Base.ExposureTime] == 0.25
    assert np.abs(np.asarray(written, float) - np.asarray(picture)).mean() < 2
    assert exposure(read_photo(tmp_path / f"out{suffix}").metadata.exif).taken.second == 7


def test_png_keeps_its_gamma(tmp_path, picture):
    chunks = PngInfo()
    chunks.add_text("Title", "comes first")
    chunks.add(b"gAMA", struct.pack(">I", 35_000))
    picture.save(tmp_path / "in.png", pnginfo=chunks)
    write_photo(tmp_path / "out.png", read_photo(tmp_path / "in.png"))
    assert Image.open(tmp_path / "out.png").info["gamma"] == 0.35


def test_cmyk_becomes_rgb(tmp_path):
    Image.new("CMYK", (16, 16), (0, 255, 255, 0)).save(tmp_path / "red.jpg")
    red, green, blue = read_photo(tmp_path / "red.jpg").pixels[8, 8]
    assert red > 0.8 and max(green, blue) < 0.3


def test_a_replaced_file_with_brackets_in_its_name_is_read_afresh(tmp_path):
    for grey in (51, 102):
        Image.new("L", (4, 4), grey).save(tmp_path / "Ünï [1].PNG")
        assert read_photo(tmp_path / "Ünï [1].PNG").pixels[0, 0] == pytest.approx(grey / 255)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kept", [0.02, 0.6, 0.9])
def test_a_cut_off_file_is_refused(tmp_path, photograph, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    write_photo(path, Photo(photograph))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(FileError, match="cut off or damaged"):
        read_photo(path)


def test_harmless_jpeg_quirks_pass_and_lost_data_does_not(tmp_path, photograph):
    path = tmp_path / "phone.jpg"
    write_photo(path, Photo(photograph))
    data, clean = path.read_bytes(), read_photo(path).pixels
    scan = data.index(b"\xff\xda")
    for quirky in (
        data[: scan + 12] + b"\0" + data[scan + 13 :],
        data[:scan] + b"\0" + data[scan:],
    ):
        path.write_bytes(quirky)
        np.testing.assert_array_equal(read_photo(path).pixels, clean)
        path.write_bytes(quirky[:9000])
        with pytest.raises(FileError, match="cut off"):
            read_photo(path)
    path.write_bytes(data[:9000] + data[20000:])
    with pytest.raises(FileError, match="damaged"):
        read_photo(path)


@pytest.mark.parametrize("bigtiff", [False, True])
def test_a_tiffs_thumbnail_is_not_a_page(tmp_path, bigtiff):
    with tifffile.TiffWriter(tmp_path / "scan.tif", bigtiff=bigtiff) as tiff:
        tiff.write(np.zeros((16, 16), np.uint8))
        tiff.write(np.zeros((4, 4), np.uint8), subfiletype=1)
    assert read_photo(tmp_path / "scan.tif").pixels.shape == (16, 16)


def test_refusals_name_their_cause(tmp_path, picture, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "rawpy", None)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    Path("empty.png").touch()
    Path("words.jpg").write_text("not a picture")
    Path("phone.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    picture.save("camera.dng", "TIFF")
    picture.save("renamed.tif", tiffinfo={Base.DNGVersion: b"\1\4\0\0"})
    picture.save("pages.tif", save_all=True, append_images=[picture])
    causes = {
        "missing.png": "no such file",
        "empty.png": "is empty",
        "words.jpg": "not a JPEG",
        "phone.heic": r"deblur-cli\[heic\]",
        "camera.dng": r"deblur-cli\[raw\]",
        "renamed.tif": "RAW",
        "pages.tif": "has 2 pages",
    }
    for name, cause in causes.items():
        with pytest.raises(FileError, match=f"^{name}: .*{cause}"):
            read_photo(Path(name))


def test_the_pixel_limit_needs_only_the_header(tmp_path):
    (tmp_path / "a.png").write_bytes(png_header_only(20_000, 15_000))
    with pytest.raises(FileError, match="300 MP is over the limit of 250 MP"):
        read_photo(tmp_path / "a.png")


def test_focal_length_comes_from_either_exif_form():
    assert focal_length_pixels(camera_exif(FocalLengthIn35mmFilm=36), (400, 600)) == pytest.approx(
        600
    )
    native = camera_exif(
        FocalLength=50, FocalPlaneXResolution=2540, ExifImageWidth=3000, ExifImageHeight=2000
    )
    assert focal_length_pixels(native, (1500, 1000)) == pytest.approx(2500)
    assert focal_length_pixels(camera_exif(), (400, 600)) is None
    assert focal_length_pixels(b"Exif\0\0damaged", (400, 600)) is None


@pytest.mark.parametrize(("black", "span"), [(0, 1 / 16), (0.5, 1 / 64), (0, 255), (-40, 60)])
def test_unusual_ranges_reach_the_engines_between_0_and_1(photograph, black, span):
    stored = photograph * np.float32(span) + np.float32(black)
    stored[5, 5] = max(1, 2 * span)  # a hot pixel
    levels = Levels.of(stored)
    working = levels.normalise(stored)
    assert 0.5 < working[10:].max() < 1.1 and -0.1 < working.min() < 0.1
    np.testing.assert_allclose(levels.restore(working), stored, atol=span * 1e-5)


def test_ordinary_ranges_are_left_alone(photograph):
    assert Levels.of(photograph * 0.7) == Levels()


def test_a_jpeg_whose_decoder_loses_step_is_refused(tmp_path, picture):
    """Repeated data decodes without complaint until the picture ends early."""
    path = tmp_path / "a.jpg"
    picture.resize((256, 192)).save(path, quality=95)
    data = path.read_bytes()
    odd_version = data.replace(b"JFIF\0\1", b"JFIF\0\7")
    for whole in (data, odd_version):
        for damaged in (whole[:5000] + whole[4000:], whole[:5000] + whole[6000:]):
            path.write_bytes(damaged)
            with pytest.raises(FileError, match="damaged"):
                read_photo(path)
    path.write_bytes(data[:-3000] + bytes(30_000) + data[-2:])
    with pytest.raises(FileError, match="damaged"):
        read_photo(path)


@pytest.mark.parametrize("progressive", [False, True])
def test_padding_after_a_scan_is_not_damage(tmp_path, picture, progressive):
    path = tmp_path / "a.jpg"
    picture.save(path, progressive=progressive)
    data, clean = path.read_bytes(), read_photo(path).pixels
    between = data.rindex(b"\xff\xc4")
    for at, padding in ((-2, bytes(40)), (-2, b"\x12\x34" * 5), (between, bytes(40))):
        path.write_bytes(data[:at] + padding + data[at:])
        np.testing.assert_array_equal(read_photo(path).pixels, clean)


def test_a_jpeg_with_unusual_sampling_is_read(tmp_path):
    Image.new("RGB", (48, 48), (90, 90, 90)).save(tmp_path / "a.jpg", subsampling=0)
    data = (tmp_path / "a.jpg").read_bytes()
    # One unit of mid-grey in the standard codes: three blocks of luma, and two of chroma.
    frame, scan = data.index(b"\xff\xc0"), data.index(b"\xff\xda") + 14
    head = data[: frame + 5] + struct.pack(">HH", 8, 24) + b"\3\1\x31" + data[frame + 12 : scan]
    (tmp_path / "a.jpg").write_bytes(
        head + int("001010" * 3 + "0000" * 2 + "111111", 2).to_bytes(4) + b"\xff\xd9"
    )
    np.testing.assert_allclose(read_photo(tmp_path / "a.jpg").pixels, 128 / 255)


@pytest.mark.parametrize(
    "options",
    [
        *({"compression": name} for name in ("zstd", "lzma", "lzw", "webp", "jpeg2000", "jpeg")),
        {"compression": "zlib", "predictor": True, "tile": (16, 16)},
        {"extratags": [(37724, 7, 30_000_000, bytes(30_000_000), True)]},  # Photoshop's layers
    ],
    ids=lambda options: options.get("compression", "layers"),
)
def test_tiffs_of_many_writers(tmp_path, picture, options):
    tifffile.imwrite(tmp_path / "a.tif", np.array(picture), **options)
    error = np.abs(read_photo(tmp_path / "a.tif").pixels * 255 - np.array(picture)).mean()
    assert error < (4 if options.get("compression") == "jpeg" else 1e-4)


@pytest.mark.parametrize("mode", ["1", "P", "LA", "CMYK", "YCbCr", "LAB"])
def test_a_tiffs_colour_model_is_shown_as_a_viewer_shows_it(tmp_path, picture, mode):
    source = picture.convert(mode)
    source.save(tmp_path / "a.tif", compression="group4" if mode == "1" else "tiff_lzw")
    shown = np.array(source.convert("L" if mode in ("1", "LA") else "RGB"))
    error = np.abs(read_photo(tmp_path / "a.tif").pixels * 255 - shown).mean()
    assert error < (25 if mode == "CMYK" else 1.5)  # Pillow has no ink profile


def test_a_tiffs_unusual_samples(tmp_path):
    path, ramp = tmp_path / "a.tif", np.linspace(0, 1, 64).reshape(8, 8)
    white_is_zero = np.rint(255 - ramp * 255).astype(np.uint8)
    for stored, options in (
        (ramp.astype("f2"), {}),
        (white_is_zero, {"photometric": "miniswhite"}),
    ):
        tifffile.imwrite(path, stored, **options)
        np.testing.assert_allclose(read_photo(path).pixels, ramp, atol=0.002)
    packed = b"".join(b"\x00\x0f\xff" for _ in range(32))  # 0 and 4095, in 12 bits each
    tifffile.imwrite(path, np.frombuffer(packed, np.uint8).reshape(8, 12))
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["ImageWidth"].overwrite(8)
        tiff.pages.first.tags["BitsPerSample"].overwrite(12)
    np.testing.assert_array_equal(read_photo(path).pixels, np.tile([0, 1], (8, 4)))


def test_a_tiff_with_a_missing_strip_is_refused(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", np.ones((8, 8), np.uint8), rowsperstrip=4, compression="zlib"
    )
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        counts = tiff.pages.first.tags["StripByteCounts"]
        counts.overwrite((counts.value[0], 0))
    with pytest.raises(FileError, match="pixel data is missing"):
        read_photo(tmp_path / "a.tif")


@pytest.mark.parametrize("extras", [["unspecified"], ["unspecified", "unassalpha"]])
def test_an_unspecified_channel_is_not_alpha(tmp_path, extras):
    stored = np.random.default_rng(0).integers(0, 256, (8, 9, 3 + len(extras)), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", extrasamples=extras)
    photo = read_photo(tmp_path / "a.tif")
    assert (photo.alpha is not None) == ("unassalpha" in extras)
    write_photo(tmp_path / "b.tif", photo.cropped(np.s_[:4, :5]))
    with tifffile.TiffFile(tmp_path / "b.tif") as result:
        assert result.pages.first.extrasamples[-1] == tifffile.EXTRASAMPLE.UNSPECIFIED
        np.testing.assert_array_equal(result.asarray()[..., -1], stored[:4, :5, 3])


def test_premultiplied_colours_are_divided_out(tmp_path):
    Image.new("RGBA", (16, 16), (200, 100, 40, 128)).save(
        tmp_path / "a.avif", alpha_premultiplied=True, quality=100
    )
    stored = np.full((16, 16, 4), (100, 50, 20, 128), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", stored, extrasamples=["assocalpha"])
    for name in ("a.avif", "a.tif"):
        np.testing.assert_allclose(
            read_photo(tmp_path / name).pixels[8, 8] * 255, (200, 100, 40), atol=4
        )


@pytest.mark.parametrize("suffix", [".png", ".webp", ".avif", ".tif"])
def test_no_frame_is_dropped(tmp_path, picture, suffix):
    picture.save(tmp_path / f"a{suffix}", save_all=True, append_images=[picture.rotate(180)])
    with pytest.raises(FileError, match="frames; save each"):
        read_photo(tmp_path / f"a{suffix}")


def test_stereo_jpegs_and_stacks_in_one_directory_are_frames_too(tmp_path, picture):
    picture.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[picture])
    data = bytearray((tmp_path / "a.jpg").read_bytes())
    at = data.index(b"MPF\0") + 4 + 50 + 16  # past the directory and the first entry
    data[at : at + 4] = struct.pack("<I", 0x020002)  # a disparity image
    (tmp_path / "a.jpg").write_bytes(data)
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 8, 8), np.uint8), imagej=True, truncate=True)
    for name in ("a.jpg", "a.tif"):
        with pytest.raises(FileError, match="2 pages or frames"):
            read_photo(tmp_path / name)
