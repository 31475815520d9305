"""Kernels as people have them, saved kernels, and weights files."""

from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from fixtures import KERNEL, save

from deblur_cli.core.data_terms import PAN2017
from deblur_cli.core.poses import PoseWeights
from deblur_cli.errors import SettingsError
from deblur_cli.files.config.weights import encode_weights, read_weights
from deblur_cli.files.config.yaml_file import CONFIGS, shipped_names
from deblur_cli.files.disk import FileError
from deblur_cli.files.kernel.saved import WRITABLE, SavedBlur, encode_kernel, read_kernel
from deblur_cli.files.photo.decode import read_photo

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
        (",1,2\n1,2,", "line 1: a cell is empty"),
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
