"""burst-deblur: the engine on simulated bursts, and the command around it."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from fixtures import camera_exif, save
from skimage import data

from deblur_cli import DeblurError, SettingsError, deblur_burst, read_photo
from deblur_cli.burst import engine
from deblur_cli.core.grid import to_planes
from deblur_cli.core.operators.varying import WindowBlur
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.srgb import to_linear
from deblur_cli.metrics import psnr
from deblur_cli.settings.synth import SynthSettings
from deblur_cli.simulate.shots import synthesise_burst

INNER = np.s_[10:-10, 10:-10]
OTHER_SCENE = (data.coffee()[60:252, 100:356] / 255).astype(np.float32)


def burst_of(scene, count, **settings):
    wanted = SynthSettings(**{"burst": count, "size": 13} | settings)
    return list(synthesise_burst(scene, wanted, np.random.default_rng(3)))


def quality(image, truth):
    return psnr(image.clip(0, 1)[INNER], truth[INNER])


@pytest.fixture(scope="module")
def bracket(photograph):
    return burst_of(photograph, 3, stops=4)


def test_equal_shots_give_a_sharp_picture_with_no_ghost(photograph):
    visited, place = photograph.copy(), np.s_[110:160, 170:220]
    visited[place] = (0.1, 0.9, 0.2)
    shots = [*burst_of(photograph, 3), burst_of(visited, 4)[3]]
    result = deblur_burst(shots, reference=0)
    assert quality(result.image, photograph) > quality(shots[0], photograph) + 7
    assert psnr(result.image[place], photograph[place]) > psnr(shots[0][place], photograph[place])


def test_the_best_exposed_shot_leads_and_strangers_and_copies_are_left_out(photograph, bracket):
    result = deblur_burst([OTHER_SCENE, bracket[2], bracket[0], np.rot90(bracket[1]), bracket[2]])
    assert (result.reference, list(result.left_out)) == (2, [0, 4])
    assert quality(result.image, photograph) > quality(bracket[0], photograph) + 7
    assert result.image.mean((0, 1)) == pytest.approx(bracket[0].mean((0, 1)), abs=0.015)


def test_a_large_burst_has_detail_beyond_its_working_size(photograph, bracket, monkeypatch):
    monkeypatch.setattr(engine, "WHOLE_PIXELS", 20_000)
    monkeypatch.setattr(engine, "WORKING_PIXELS", 96 * 128)
    counts = [4095 * shot[..., 1] for shot in bracket]
    image, truth = deblur_burst(counts, 0).image / 4095, photograph[..., 1]
    halved = cv2.resize(cv2.resize(truth, (128, 96), interpolation=cv2.INTER_AREA), (256, 192))
    assert quality(image, truth) > quality(halved, truth)


def test_sharp_noisy_shots_are_denoised(photograph):
    rng = np.random.default_rng(0)
    shots = [photograph + rng.normal(0, 0.06, photograph.shape).astype("f4") for _ in range(3)]
    mean = quality(np.mean(shots, axis=0), photograph)
    assert quality(deblur_burst(shots).image, photograph) > mean + 1


@pytest.mark.parametrize(
    ("count", "reference", "error"),
    [
        (1, None, SettingsError),
        (31, None, SettingsError),
        (2, 2, SettingsError),
        (2, 0, DeblurError),
    ],
)
def test_what_is_no_burst_is_refused(photograph, count, reference, error):
    with pytest.raises(error, match=r"2 to 30|reference|copy"):
        deblur_burst([photograph] * count, reference)


def test_a_window_of_a_blur_has_its_adjoint(photograph):
    poses = PoseWeights(np.array([[2, 1, 0.01], [-2, -1, -0.01]]), np.full(2, 0.5), (400, 500))
    blur = WindowBlur(poses, np.s_[100:292, 50:306])
    first, second = np.zeros((2, 3, 192, 256), np.float32)
    first[:, *INNER], second[:] = to_planes(to_linear(photograph[INNER])), to_planes(OTHER_SCENE)
    assert np.vdot(blur.forward(first), second) == pytest.approx(
        np.vdot(first, blur.adjoint(second)), rel=1e-4
    )


def test_the_command_keeps_the_references_metadata_and_names_what_it_leaves_out(deblur, bracket):
    for name, shot, seconds in zip("abc", bracket, (0.5, 0.1, 0.03), strict=True):
        save(f"secret-{name}.png", shot, exif=camera_exif(seconds=seconds, ImageUniqueID=name * 9))
    Path("broken.png").write_bytes(b"\x89PNG")
    shots = ["secret-c.png", "broken.png", "secret-a.png"]
    result = deblur("burst-deblur", *shots, "-o", "out.png", "--json")
    record = json.loads(result.stdout)
    assert (record["reference"], record["left_out"]) == ("secret-a.png", ["broken.png"])
    assert result.exit_code == 0 and "broken.png is left out" in result.stderr
    metadata = read_photo("out.png").metadata
    assert b"aaaaaaaaa" in metadata.exif and b"secret" not in metadata.xmp


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("a.png", 2, "2 to 30"),
        ("a.png ./a.png", 2, "2 to 30"),
        ("a.png b.png --reference c.png", 2, "not one of the shots"),
        ("a.png lost.png", 1, "lost.png"),
        ("a.png -", 2, "pipe"),
        ("a.png b.png", 1, "does not show"),
    ],
)
def test_bad_input_gets_one_line(deblur, photograph, words, code, cause):
    for name, shot in {"a": photograph, "b": OTHER_SCENE, "c": photograph}.items():
        save(f"{name}.png", shot)
    result = deblur("burst-deblur", *words.split(), "-o", "out.png")
    assert (result.exit_code, result.stderr.count("\n")) == (code, 1)
    assert cause in result.stderr and not Path("out.png").exists()


def test_a_camera_folder_is_grouped_by_time_and_by_content(deblur, photograph):
    times = ["00:00", "00:00", "00:01", "00:07", "00:07", "00:08", "00:09", "00:09", "05:00"]
    for number, time in enumerate(times):
        exif = camera_exif(f"2024:05:01 20:{time}", (1 / 4, 1 / 8, 1 / 60)[number % 3])
        save(f"card/{number}.jpg", OTHER_SCENE if number in (6, 7) else photograph, exif=exif)

    def planned(command):
        result = deblur(command, "card", "-o", "out", "--dry-run")
        assert "8.jpg: left out" in result.stderr
        return ["".join(filter(str.isdigit, line)) for line in result.stdout.splitlines()]

    assert planned("burst-deblur") == ["0120", "3453", "676"]
    assert planned("pair-deblur") == ["020", "353", "676"]


def test_synth_makes_a_bracket(deblur, photograph):
    save("scene.png", photograph)
    result = deblur("synth", "scene.png", "-o", "shots", "--burst", 3, "--stops", 4)
    assert result.stdout.split() == [f"shots/bursts/scene/0{n}.png" for n in (1, 2, 3)]
    light = [to_linear(read_photo(path).pixels).mean() for path in result.stdout.split()]
    assert np.log2(light[0] / np.array(light)) == pytest.approx([0, 2, 4], abs=0.3)
