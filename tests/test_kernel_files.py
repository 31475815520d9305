"""Kernels as people have them, saved kernels, and weights files."""

from dataclasses import astuple
from pathlib import Path

import cv2
import numpy as np
import pytest
import scipy.io
from fixtures import KERNEL, png_header_only, save

from deblur_cli.core.data_terms import PAN2017
from deblur_cli.core.poses import PoseWeights
from deblur_cli.errors import SettingsError
from deblur_cli.files.config.weights import encode_weights, read_weights
from deblur_cli.files.config.yaml_file import CONFIGS, shipped_names
from deblur_cli.files.disk import FileError
from deblur_cli.files.kernel.note import SavedBlur
from deblur_cli.files.kernel.saved import WRITABLE, encode_kernel, read_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.model import Photo

pytestmark = pytest.mark.usefixtures("deblur")  # for its working folder


def from_text(text):
    Path("k.csv").write_bytes(text.encode())
    return read_kernel(Path("k.csv")).blur


@pytest.mark.parametrize(
    "text",
    [
        "0,0.5,1\n1.5,2,0\n",
        "0 1 2\r\n3   4 0",
        "\ufeff0\t1\t2\r3\t4\t0\r",
        "0;0,5;1\n1,5;2;0\n",
        "0 0,5 1\n1,5 2 0\n",
        '"0","0,5","1"\n"1,5","2","0"\n',
        "sep=;\nMy kernel, 2024\n\n;;\n0;1;2;\n\n3;4;0;\n# from the lab\n",
        "a,b,c\n0, 1e0, 2\n3, +4, 0\n",
        "[[0, 1, 2], [3, 4, 0]]",
        "0,1,2\n0,0.1,0.2\n0.3,0.4,0\n",
        "[[0, 1, 2],\n [3, 4, 0]]",
        "[0 1 2; 3 4 0]",
    ],
)
def test_text_as_it_is_typed_or_exported(text):
    np.testing.assert_allclose(from_text(text), [[0, 0.1, 0.2], [0.3, 0.4, 0]], atol=1e-7)


def test_a_data_frames_labels_are_not_taps():
    text = ",0,1,2\n0,0,0.1,0\n1,0.2,0.3,0\n2,0,0,0.4\n"
    np.testing.assert_allclose(from_text(text), [[0, 0.1, 0], [0.2, 0.3, 0], [0, 0, 0.4]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("0,0\n0,0", "all zero"),
        ("1,nan\n1,1", "non-finite"),
        ("1,2,3\n1,2", "line 2: 2 values, but the first row has 3"),
        ("1,2,3\n1,x,3", "line 2: 'x' is not a number"),
        ("1,2\nx,3\n1,2", "line 2: 'x' is not a number"),
        ("1,,3\n1,2,3", "line 1: a cell is empty"),
        (",1,3\n1,2,", "line 1: a cell is empty"),
        ("#DIV/0!,1,2\n1,2,3", "line 1: '#DIV/0!' is not a number"),
        ("1,-1\n1,-1", "negative"),
    ],
)
def test_bad_text_is_refused_by_name(text, cause):
    with pytest.raises(FileError, match=rf"^k\.csv.*{cause}"):
        from_text(text)


def test_arrays_and_pictures_are_normalised():
    np.save("k.npy", (KERNEL * 16).astype(int))
    scipy.io.savemat("k.mat", {"psf": KERNEL * 3, "x": np.ones((4, 4))})
    save("k.png", KERNEL * 3.2)
    save("k.tif", np.dstack([KERNEL * 90] * 3), "float32")
    for name in ("k.npy", "k.mat", "k.png", "k.tif"):
        np.testing.assert_allclose(read_kernel(Path(name)).blur, KERNEL, atol=1e-6)


def test_a_photographed_streak_loses_its_ground():
    truth = np.pad(KERNEL, 9)
    grain = np.random.default_rng(0).normal(0, 0.005, (*truth.shape, 3))
    save("streak.png", truth[..., None] * (3, 2.5, 1) + (0.05, 0.08, 0.12) + grain)
    assert np.abs(read_kernel(Path("streak.png")).blur - truth).sum() < 0.05


def test_described_kernels():
    def described(text):
        return read_kernel(Path(text)).blur

    np.testing.assert_allclose(described("motion:5,0"), np.full((1, 5), 0.2), atol=1e-6)
    np.testing.assert_allclose(described("motion:5,90"), np.full((5, 1), 0.2), atol=1e-6)
    rising = described("motion:15,45")
    assert rising[0, -1] > 0 and rising[0, 0] == 0
    assert described("disk:4")[4, 4] == pytest.approx(1 / (np.pi * 16), rel=0.01)
    profile = described("Gaussian:2").sum(axis=0)
    assert profile @ (np.arange(profile.size) - profile.size // 2) ** 2 == pytest.approx(
        4, rel=0.01
    )
    for text in ("motion:5", "disk:-1", "disk:nan", "gaussian:1e9", "box:3"):
        with pytest.raises(SettingsError, match=text):
            described(text)


@pytest.mark.parametrize("suffix", WRITABLE)
def test_a_saved_blur_comes_back_exactly(suffix):
    rng, path = np.random.default_rng(0), Path(f"k{suffix}")
    kernel = rng.dirichlet(np.ones(35)).reshape(5, 7).astype(np.float32)
    path.write_bytes(encode_kernel(SavedBlur(kernel, "linear"), path))
    np.testing.assert_array_equal(read_kernel(path).blur, kernel, strict=True)
    assert read_kernel(path).tone == "linear"

    poses = PoseWeights(rng.normal(0, (2, 2, 0.01), (9, 3)), np.full(9, 1 / 9), (60, 80), 90.0)
    path.write_bytes(encode_kernel(SavedBlur(poses, "encoded"), path))
    np.testing.assert_equal(astuple(read_kernel(path).blur), astuple(poses))


def test_other_programs_see_a_plain_kernel():
    for name in ("k.csv", "k.npy", "k.mat", "k.png"):
        Path(name).write_bytes(encode_kernel(SavedBlur(KERNEL), Path(name)))
    np.testing.assert_array_equal(np.loadtxt("k.csv", delimiter=","), KERNEL)
    np.testing.assert_array_equal(np.load("k.npy"), KERNEL)
    np.testing.assert_array_equal(scipy.io.loadmat("k.mat")["kernel"], KERNEL)
    np.testing.assert_allclose(read_photo(Path("k.png")).pixels, KERNEL * 4, atol=1e-4)


def test_an_edit_wins_over_the_saved_note():
    text = encode_kernel(SavedBlur(KERNEL, "linear"), Path("k.csv")).decode()
    assert from_text(text.replace("0,", "1,", 1))[0, 0] == 0.5


def test_format_1_stays_readable():
    Path("k.txt").write_text(
        '0.25 0.75\n# deblur-kernel {"version":1,"crc32":597471086,"tone":"linear"}\n'
    )
    assert read_kernel(Path("k.txt")).tone == "linear"
    Path("w.yaml").write_text("version: 1\nkernel: [0, .5, .5, 0, 0, 0]\nimage: [1, 0, 0, 0, 0, 0]")
    assert read_weights("w.yaml").kernel == (0, 0.5, 0.5, 0, 0, 0)


def test_weights_round_trip_and_every_shipped_set_loads():
    Path("w.yaml").write_bytes(encode_weights(PAN2017, {"seed": 0}))
    assert read_weights("w.yaml") == read_weights("Pan2017") == PAN2017
    for name in shipped_names(CONFIGS / "weights"):
        assert sum(read_weights(name).kernel) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version: 1", "version: 2", "version"),
        ("0.1954, ", "", "kernel"),
        ("0.1954", "-0.1954", "kernel"),
        ("0.2095", ".nan", "image"),
        ("0.2095", "0.9", "image weights sum"),
        ("image:", "imag:", "image"),
        ("]", "", "not valid YAML"),
    ],
)
def test_malformed_weights_are_refused_by_name(old, new, cause):
    Path("w.yaml").write_text(encode_weights(PAN2017, {}).decode().replace(old, new))
    with pytest.raises(SettingsError, match=rf"^w\.yaml.*{cause}"):
        read_weights("w.yaml")


BINOMIAL = np.outer([1, 2, 1], [1, 2, 1]) / 16


@pytest.mark.parametrize(
    "text",
    [
        '"","V1","V2","V3"\n"1",1,2,1\n"2",2,4,2\n"3",1,2,1',
        '"V1" "V2" "V3"\n"1" 1 2 1\n"2" 2 4 2\n"3" 1 2 1',
        ",0,1,2\n0,1,2,1\n1,2,4,2\n2,1,2,1",
        "y/x,-1,0,1\n1,1,2,1\n0,2,4,2\n-1,1,2,1",
        "-1,0,1\n1,2,1\n2,4,2\n1,2,1",
        ",a,b,c\ntop,1,2,1\nmiddle,2,4,2\nlow,1,2,1",
        "0,.25,.5,.25\n1,.5,1,.5\n2,.25,.5,.25",
        "Kernel 7 of the lab\n\n,,1,2,1\n,,2,4,2\n,,1,2,1",
        "1/16 1/8 1/16\n1/8 1/4 1/8\n1/16 1/8 1/16",
        "6,25%;12,5%;6,25%\n12,5%;25%;12,5%\n6,25%;12,5%;6,25%",
        '512.0,"1,024.0",512.0\n"1,024.0","2,048.0","1,024.0"\n512.0,"1,024.0",512.0',
        "512,0;1.024,0;512,0\n1.024,0;2.048,0;1.024,0\n512,0;1.024,0;512,0",
        "512;1 024;512\n1\xa0024;2 048;1 024\n512;1'024;512",
        "1.125;2.250;1.125\n2.250;4.500;2.250\n1.125;2.250;1.125",
        "100 200 100;\n200 400 200;\n100 200 100",
        "100\t200\t100\n200\t400\t200\n100\t200\t100",
    ],
)
def test_labels_and_number_formats(text):
    np.testing.assert_allclose(from_text(text), BINOMIAL, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0,0.5,0\n1,4,1\n2,0.5,0", [[0, 0.5, 0], [1, 4, 1], [2, 0.5, 0]]),
        ("0,0.5,0\n1,1,1\n2,0.5,0", [[0, 0.5, 0], [1, 1, 1], [2, 0.5, 0]]),
        ("1,2,3\n4,5,6\n7,8,9", [[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
        ("-,1,-\n1,1,1\n0,1,\N{EN DASH}", [[0, 1, 0], [1, 1, 1], [0, 1, 0]]),
        ("0,25\n0,5\n0,25", [[1], [2], [1]]),
        ("1,1\n1,3", [[1, 1], [1, 3]]),
        ("[0,1,2\n1,2,1\n2,4,2\n1,2,1]", [[0, 1, 2], [1, 2, 1], [2, 4, 2], [1, 2, 1]]),
    ],
)
def test_values_that_resemble_something_else_stay_values(text, values):
    np.testing.assert_allclose(from_text(text), values / np.sum(values), atol=1e-7)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1,2\n1,2,1\n2,4,2\n1,2,1", "line 1: this row .* may be labels or values"),
        ("1,1,2,1\n2,2,4,2\n3,1,2,1", "the first column .* may be labels or values"),
        ("n,a,b,c\n1,1,2,1\n2,2,4,2\n3,1,2,1", "the first column .* may be labels or values"),
        ('512,"1,024"\n"1,024","2,048"', "line 1: '1,024' may be 1024 or a fraction"),
        ("512;1.024\n1.024;2.048", "line 1: '1.024' may be 1024 or a fraction"),
        ("1,5\n3,5\n1,5", "line 1: '1,5' may be one number with a decimal comma, or two"),
        ("a,b\n-,-\n1,1", "line 2: a row of dashes may be zeros"),
        ("x,0.2,x\n1,1,1\n0,1,0", "line 1: 'x' is not a number"),
        ("?,?,?\n1,1,1\n0,1,0", r"line 1: '\?' is not a number"),
        ("blurred,noisy\na.png,b.png", "only words"),
    ],
)
def test_an_ambiguous_table_is_refused_with_both_readings(text, cause):
    with pytest.raises(FileError, match=rf"^k\.csv.*{cause}"):
        from_text(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_in_the_usual_encodings(encoding):
    Path("k.txt").write_text("Größe in µm\n1\t2\t1\n2\t4\t2\n1\t2\t1\n", encoding)
    np.testing.assert_allclose(read_kernel("k.txt").blur, BINOMIAL)


def test_a_kernel_drawn_in_black():
    truth = np.pad(KERNEL, 4)
    save("paper.png", 1 - truth * 4, "uint16")
    write_photo("sheet.png", Photo(np.zeros_like(truth), np.dtype("uint16"), truth * 4))
    for name in ("paper.png", "sheet.png"):
        np.testing.assert_allclose(read_kernel(name).blur, truth, atol=1e-4)


def test_tightly_cropped_kernels_are_neither_inverted_nor_refused():
    triangle = cv2.fillPoly(
        np.zeros((61, 61), np.float32), [np.int32([[0, 60], [60, 60], [30, 0]])], 1
    )
    shapes = [read_kernel(text).blur for text in ("disk:2", "disk:30", "motion:90,45")]
    for truth in (*shapes, triangle, np.ones((50, 50)), np.array([[1.0, 0, 1]])):
        save("k.png", truth / truth.max(), "uint16")
        np.testing.assert_allclose(read_kernel("k.png").blur, truth / truth.sum(), atol=1e-5)


def test_a_photograph_or_a_page_is_no_kernel(photograph):
    page = np.full((120, 200), 255, np.uint8)
    for row in range(20, 115, 14):
        cv2.putText(page, f"{row} words on a white page", (6, row), cv2.FONT_HERSHEY_PLAIN, 0.9, 0)
    for pixels in (photograph, page / 255):
        save("k.png", pixels)
        with pytest.raises(FileError, match="looks like a photograph"):
            read_kernel("k.png")


def test_a_huge_kernel_is_refused_from_its_header():
    Path("k.png").write_bytes(png_header_only(9000, 9000))
    with pytest.raises(FileError, match="81 MP is too large for a kernel"):
        read_kernel("k.png")


def test_a_negative_zero_does_not_make_a_saved_kernel_look_edited(tmp_path):
    kernel, path = np.array([[-0.0, 0.7, 0.3]], np.float32), tmp_path / "k.png"
    path.write_bytes(encode_kernel(SavedBlur(kernel, "linear"), path))
    assert read_kernel(path).tone == "linear"
