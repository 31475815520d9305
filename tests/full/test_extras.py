"""HEIC and camera RAW, through their extras."""

from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import tifffile
from fixtures import QUICK, camera_exif, save
from PIL import Image
from PIL.ExifTags import Base

from deblur_cli.core.srgb import to_encoded
from deblur_cli.files.disk import FileError
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.exif import exposure


def save_dng(path, light):
    """An RGGB mosaic from a camera whose primaries are sRGB's."""
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    xyz_to_camera = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
    tags = [
        (271, "s", 0, "Test"),
        (272, "s", 0, "Test camera"),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50717, "H", 1, 4095),
        (50721, "2i", 9, [part for entry in xyz_to_camera for part in (entry, 10000)]),
        (50728, "2I", 3, (1, 1) * 3),
        (50778, "H", 1, 21),
    ]
    stored = np.rint(mosaic * 4095).astype(np.uint16)
    tifffile.imwrite(path, stored, photometric="cfa", extratags=tags, metadata=None, subfiletype=0)


def test_raw_is_developed_to_linear_16_bit(deblur, photograph):
    light = photograph**2.2 / 2
    save_dng("shot.dng", light)
    Path("out").mkdir()
    assert deblur("nonblind", "shot.dng", "gaussian:0.3", "-o", "out").exit_code == 0
    developed = tifffile.imread("out/shot.tif")
    assert (developed.dtype, developed.shape) == (np.uint16, light.shape)
    assert np.abs(developed / 65535 - light).mean() < 0.01
    assert Image.open("out/shot.tif").getexif()[Base.Model] == "Test camera"

    deblur("nonblind", "shot.dng", "gaussian:0.3", "-o", "shot.jpg")
    assert np.abs(read_photo("shot.jpg").pixels - to_encoded(light)).mean() < 0.03


def test_raw_has_a_fixed_exposure_and_a_linear_profile(deblur, photograph):
    means = []
    for peak in (0.5, 0.85):
        light = photograph**2.2 / 3
        light[:8, :8] = peak
        save_dng("shot.dng", light)
        deblur("nonblind", "shot.dng", "gaussian:0.3", "-o", "out.tif", "--overwrite")
        result = read_photo("out.tif")
        assert result.metadata.icc and result.is_linear
        means.append(result.pixels[20:].mean())
    assert means[0] == pytest.approx(means[1], rel=0.002)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_heic_is_written_when_asked_with_its_metadata(deblur, photograph, dtype):
    save("in.png", photograph, dtype, camera_exif(seconds=0.25))
    command = ("nonblind", "in.png", "gaussian:0.3", *QUICK, "--format", "heic")
    assert deblur(*command, "-o", "usual/").exit_code == 0
    deblur(*command, "-o", "small/", "--quality", 30)
    result = read_photo("usual/in.heic")
    assert result.dtype == dtype and np.abs(result.pixels - photograph).mean() < 0.01
    assert exposure(result.metadata.exif).seconds == 0.25 and b"deblur" in result.metadata.xmp
    assert Path("small/in.heic").stat().st_size < Path("usual/in.heic").stat().st_size / 2
    deblur("blind-deblur", "usual/in.heic", "-o", "sharp/", "--format", "heic")
    assert Path("sharp/in.heic").read_bytes() == Path("usual/in.heic").read_bytes()


def test_heic_keeps_depth_and_exif_and_is_upright(deblur, photograph):
    stored = np.rint(photograph * 65535).astype(np.uint16)
    heif = pillow_heif.from_bytes("RGB;16", (256, 192), stored.tobytes())
    exif = Image.Exif()
    exif.load(camera_exif(seconds=0.25))
    exif[Base.Orientation] = 6
    heif.save("phone.heic", quality=95, exif=exif.tobytes())
    assert deblur("nonblind", "phone.heic", "gaussian:0.3", *QUICK, "-o", "out.png").exit_code == 0
    result = read_photo("out.png")
    assert result.dtype == np.uint16
    assert np.abs(result.pixels - np.rot90(photograph, -1)).mean() < 0.02
    assert exposure(result.metadata.exif).seconds == 0.25


@pytest.mark.parametrize("name", ["cut.heic", "cut.dng"])
def test_a_cut_off_file_is_refused(tmp_path, photograph, name):
    path = tmp_path / name
    if name.endswith("dng"):
        save_dng(path, photograph)
    else:
        pillow_heif.from_pillow(Image.fromarray((photograph * 255).astype(np.uint8))).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FileError, match="cut off or damaged"):
        read_photo(path)


def test_heic_keeps_its_colour_code_and_drops_no_picture(tmp_path):
    picture = Image.new("RGB", (64, 64), (200, 120, 60))
    heif = pillow_heif.from_pillow(picture)
    heif.save(tmp_path / "p3.heic", color_primaries=12, transfer_characteristics=13)
    assert read_photo(tmp_path / "p3.heic").metadata.colour_code == (12, 13)
    heif.add_from_pillow(picture)
    heif.save(tmp_path / "two.heic")
    with pytest.raises(FileError, match="2 pages or frames"):
        read_photo(tmp_path / "two.heic")
