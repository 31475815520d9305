import logging

import cv2
import numpy as np
import ogmm_oracle
import pytest
from pydantic import ValidationError
from skimage import data

from deblur_cli.core import compiled
from deblur_cli.pair.ogmm.patches import patch_em
from deblur_cli.pair.ogmm.rounds import add_detail, farneback_flow, ogmm
from deblur_cli.settings.ogmm import OgmmSettings


@pytest.fixture(scope="module")
def shots():
    """Sharp, blurred, and noisy from a view 5 pixels to the right and 3 down."""
    scene = data.astronaut().astype(np.float32) / 255
    noise = np.random.default_rng(0).normal(0, 10 / 255, (200, 240, 3)).astype(np.float32)
    view = np.s_[20:220, 100:340]
    return scene[view].copy(), cv2.blur(scene, (15, 1))[view].copy(), scene[23:223, 105:345] + noise


def error(image, reference):
    return np.mean((image - reference) ** 2)


@pytest.mark.parametrize(
    ("channels", "changes"),
    [
        (np.s_[:], {}),
        (np.s_[:], {"em_rounds": 3, "variance": 300, "mu": 1, "stride": 1}),
        (np.s_[:], {"s1": 5, "s2": 7, "stride": 4, "omega": 0.3, "sigma_l": 30}),
        (1, {"em_rounds": 2, "variance": 100}),
        (1, {"s1": 1, "s2": 1}),
    ],
)
def test_compiled_em_agrees_with_the_equations(shots, channels, changes):
    _, blurred, noisy = (shot[60:120, 60:101, channels] for shot in shots)
    flow = np.random.default_rng(1).normal(0, 3, (60, 41, 2)).astype(np.float32)
    settings = OgmmSettings(**changes)
    image, energy = patch_em(blurred, noisy, flow, settings, measure_energy=True)
    expected, expected_energy = ogmm_oracle.patch_em(blurred.astype(float), noisy, flow, settings)
    np.testing.assert_allclose(image, expected, atol=0.1 / 255)
    np.testing.assert_allclose(energy, expected_energy, rtol=0.02)  # band edges count twice


def test_em_lowers_the_energy(shots):
    flow = np.zeros((200, 240, 2), np.float32)
    settings = OgmmSettings(em_rounds=4)
    assert np.all(np.diff(patch_em(*shots[1:], flow, settings, measure_energy=True)[1]) < 0)


def test_flow_finds_the_change_of_view(shots):
    flow = farneback_flow(*shots[1:])
    np.testing.assert_allclose(np.median(flow, axis=(0, 1)), (-5, -3), atol=0.5)


def test_blur_is_removed_and_the_detail_layer_adds_to_that(shots):
    sharp, blurred, noisy = shots
    plain, detailed = (ogmm(blurred, noisy, OgmmSettings(eta=eta)) for eta in (0, 0.5))
    assert error(detailed, sharp) < error(plain, sharp) < 0.6 * error(blurred, sharp)


def test_a_colour_cast_in_the_noisy_shot_is_not_passed_on(shots):
    _, blurred, noisy = shots
    tinted = noisy + np.float32([0.08, 0, -0.05])
    result = ogmm(blurred, tinted, OgmmSettings())
    np.testing.assert_allclose(result.mean(axis=(0, 1)), blurred.mean(axis=(0, 1)), atol=0.002)


def test_detail_mask_holds_both_sides_of_an_edge():
    guide = np.zeros((600, 20), np.float32)
    guide[:, 10:] = 1
    flow = np.full((600, 20, 2), (2, 0), np.float32)
    image, mask = add_detail(np.full_like(guide, 0.5), guide, flow, OgmmSettings(eta=0.5))
    assert mask[:, 7:9].all()
    assert mask.sum() == 2 * 600
    np.testing.assert_allclose(image[:, 6:10], [[0.5, 0.25, 0.75, 0.5]] * 600, atol=1e-4)


@pytest.mark.parametrize(("shift", "brightness"), [(50, 0.1), (0, 1.0)])
def test_patches_with_no_match_or_no_similar_sample_stay(shift, brightness):
    image = np.zeros((9, 9, 3), np.float32)
    flow = np.full((9, 9, 2), shift, np.float32)
    result, _ = patch_em(image, image + brightness, flow, OgmmSettings(variance=100, em_rounds=3))
    np.testing.assert_allclose(result, image, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (2, 70), (49, 3, 3)])
@pytest.mark.parametrize("omega", [0, 0.02])
def test_flat_pictures_of_any_shape_come_back(shape, omega):
    flat = np.ones(shape, np.float32)
    result = ogmm(flat, flat, OgmmSettings(em_rounds=3, omega=omega))
    np.testing.assert_allclose(result, flat, atol=1e-5)


def test_threads_and_tracing_do_not_change_pixels(shots):
    budget, traced = cv2.getNumThreads(), {}
    try:
        cv2.setNumThreads(1)
        alone = ogmm(*shots[1:], OgmmSettings(rounds=1))
        cv2.setNumThreads(3)
        shared = ogmm(*shots[1:], OgmmSettings(rounds=1), trace=traced.__setitem__)
    finally:
        cv2.setNumThreads(budget)
    np.testing.assert_array_equal(alone, shared)
    assert set(traced) == {"round1", "round1-flow", "round1-energy", "detail-mask"}


@pytest.mark.parametrize("changes", [{"s1": 4}, {"s2": 6}, {"s1": 7, "s2": 5}])
def test_invalid_patch_sizes_are_refused(changes):
    with pytest.raises(ValidationError, match=next(iter(changes))):
        OgmmSettings(**changes)


def test_compiling_is_announced_once_even_with_nowhere_to_cache(caplog, monkeypatch):
    monkeypatch.setattr(compiled.notice, "given", False)
    # A function with no source file has no cache folder, as in a wholly read-only install.
    functions = [compiled.compiled(eval(f"lambda x: x + {n}")) for n in (1, 2)]
    with caplog.at_level(logging.WARNING):
        assert [function(1) for function in functions] == [2, 3]
    assert caplog.text.count("compiling") == 1


def test_a_sharp_long_shot_is_not_made_grainy(photograph):
    noisy = photograph + np.random.default_rng(0).normal(0, 0.1, photograph.shape).astype("f4")
    kept, published = (ogmm(photograph, noisy, OgmmSettings(keep_sharp=k)) for k in (True, False))
    assert np.abs(kept - photograph).mean() < np.abs(published - photograph).mean() / 10
