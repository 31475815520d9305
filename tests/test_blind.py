from functools import partial

import cv2
import numpy as np
import pytest
from fixtures import blurred, scene_of

from deblur_cli.blind import deblur_blind
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.proposals import Proposals
from deblur_cli.blind.score import Scorer
from deblur_cli.blind.uniform import search as pyramid_search
from deblur_cli.blind.uniform.search import search
from deblur_cli.core.arrays import to_grey
from deblur_cli.core.data_terms import DEFAULT
from deblur_cli.core.kernels import centre_of_mass, disk_kernel, line_kernel, recentred
from deblur_cli.core.progress import no_progress
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.errors import DeblurError, NoCredibleKernelError
from deblur_cli.metrics import align, kernel_similarity, psnr
from deblur_cli.nonblind import deconvolve
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.simulate.shake import shake_kernel

SHAKE = shake_kernel(np.random.default_rng(1), 17)
TV = NonblindSettings(final_prior="tv")
uniform = partial(BlindSettings, motion="uniform")


def noisy(image):
    return image + np.random.default_rng(0).normal(0, 0.004, image.shape).astype(np.float32)


def gain(result, shot, sharp):
    after, before = (psnr(*align(image.clip(0, 1), sharp, 12)[:2]) for image in (result, shot))
    return after - before


@pytest.fixture(scope="module")
def grey(photograph):
    return to_grey(photograph)


def test_defaults_undo_a_shake_at_the_mean_pose(grey):
    shot = noisy(blurred(grey, SHAKE))
    result = deblur_blind(shot)
    assert (result.status, result.tone) == ("deblurred", "encoded")
    assert gain(result.image, shot, grey) > 5
    assert np.allclose(centre_of_mass(result.blur), np.array(result.blur.shape) // 2, atol=0.5)
    again = deconvolve(shot, result.blur, NonblindSettings(tone=result.tone))
    assert np.array_equal(again.image, result.image)


@pytest.mark.parametrize("prior", ["gradient", "text", "dark-channel", "normalized-sparsity"])
def test_each_prior_finds_the_kernel_without_the_network(grey, prior):
    result = deblur_blind(noisy(blurred(grey, SHAKE)), uniform(prior=prior, estimator="l0"), TV)
    assert kernel_similarity(result.blur, SHAKE) > 0.8


def test_blur_in_linear_light_with_clipped_lights(photograph):
    light = to_linear(photograph)
    light[40:60, 200:230] = light[150:155, 30:35] = 6
    shot = noisy(to_encoded(blurred(light, SHAKE))).clip(0, 1)
    result = deblur_blind(shot, uniform(), TV)
    assert result.tone == "linear"
    assert gain(result.image, shot, to_encoded(light).clip(0, 1)) > 4


def test_defocus(grey):
    result = deblur_blind(noisy(blurred(grey, disk_kernel(5))), uniform(), TV)
    assert kernel_similarity(result.blur, disk_kernel(5)) > 0.95


def test_a_wide_blur_is_found_at_a_reduced_scale(grey, monkeypatch):
    monkeypatch.setattr(pyramid_search, "AMPLE_SIDE", 20)
    kernel = cv2.resize(SHAKE, (35, 35))
    shot = noisy(blurred(cv2.resize(grey, None, fx=2, fy=2), kernel / kernel.sum()))
    candidate = search(scene_of(shot), None, uniform(), DEFAULT.kernel, no_progress)[0][0]
    assert candidate.level > 0
    assert kernel_similarity(candidate.at(0).kernel, kernel) > 0.9


def test_region_picks_one_of_two_blurs(grey):
    across, down = (recentred(line_kernel(11, angle)) for angle in (0.2, 1.7))
    shot = noisy(np.hstack([blurred(grey, across), blurred(grey, down)]))
    result = deblur_blind(shot, uniform(region=(256, 0, 256, 192)), TV)
    assert result.image.shape == shot.shape
    assert kernel_similarity(result.blur, down) > 0.8


def test_kernel_size_bounds_the_kernel(grey):
    result = deblur_blind(noisy(blurred(grey, SHAKE)), uniform(kernel_size=16), TV)
    assert max(result.blur.shape) <= 17


def test_dim_counts_give_the_same_kernel(grey):
    shot = noisy(blurred(grey, SHAKE))
    bright, dim = (deblur_blind(shot * scale, uniform(), TV).blur for scale in (1, 1 / 16))
    assert kernel_similarity(bright, dim) > 0.99


@pytest.mark.parametrize("background", [None, disk_kernel(6), line_kernel(21, 0)])
def test_a_sharp_subject_comes_back_untouched(photograph, background):
    scene = np.tile(photograph, (2, 2, 1))
    shot = scene.copy() if background is None else blurred(scene, background)
    shot[80:300, 100:340] = scene[80:300, 100:340]
    result = deblur_blind(shot)
    assert (result.status, result.blur) == ("sharp", None)
    assert np.array_equal(result.image, shot)


@pytest.mark.parametrize("level", [0, 0.5, 1])
def test_a_flat_picture_has_nothing_to_undo(level):
    assert deblur_blind(np.full((300, 400), level, np.float32)).status == "sharp"


def test_only_the_true_kernel_scores_above_no_blur(grey):
    kernel = recentred(line_kernel(15, 0.6))
    true, *wrong = candidates = [Candidate(k, 0) for k in (kernel, kernel[::-1], disk_kernel(9))]
    scorer = Scorer(scene_of(noisy(blurred(grey, kernel))), candidates)
    assert scorer.score(true) > 1 > 0 > max(map(scorer.score, wrong))


def test_a_blur_that_nothing_improves_is_refused_unless_forced(grey, monkeypatch):
    shot = noisy(blurred(grey, SHAKE))
    monkeypatch.setattr(Proposals, "log_odds", -3.0)
    with pytest.raises(NoCredibleKernelError, match=r"--region.*--force") as refusal:
        deblur_blind(shot, uniform(), TV)
    assert refusal.value.facts["blurred_share"] > 0.8
    forced = deblur_blind(shot, uniform(force=True), TV)
    assert (forced.status, forced.confidence < 0.5) == ("deblurred", True)


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((1, 90), {}, "90x1.* too small"),
        ((64, 64), {"region": (40, 0, 32, 32)}, "reaches outside"),
        ((64, 64), {"region": (0, 0, 8, 32)}, "region .* too small"),
        ((64, 64), {"kernel_size": 65}, "does not fit"),
    ],
)
def test_refusals_name_the_cause(shape, settings, message):
    with pytest.raises(DeblurError, match=message):
        deblur_blind(np.zeros(shape, np.float32), BlindSettings(**settings))


def test_dense_print_on_pure_white_is_a_page_and_gets_sharper():
    rng, page = np.random.default_rng(0), np.full((192, 320), 255, np.uint8)
    for row in range(1, 9):
        words = "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz     "), 70))
        cv2.putText(page, words, (4, 22 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 0, 1, cv2.LINE_AA)
    sharp = page / np.float32(255)
    shot = noisy(blurred(sharp, SHAKE))
    result = deblur_blind(shot, uniform(), TV)
    assert (result.status, result.tone) == ("deblurred", "encoded")
    assert gain(result.image, shot, sharp) > 1.5
