import cv2
import numpy as np
import pytest
from fixtures import KERNEL, blurred, scene_of
from scipy.ndimage import convolve
from scipy.optimize import nnls

from deblur_cli.blind import kernel_fit
from deblur_cli.blind.uniform.parametric import parametric_blurs
from deblur_cli.core.arrays import to_grey
from deblur_cli.core.data_terms import PAN2017
from deblur_cli.core.grid import gradient
from deblur_cli.core.kernels import (
    centre_of_mass,
    disk_kernel,
    line_kernel,
    pruned,
    recentred,
    rescaled,
    spread,
)
from deblur_cli.core.priors.sparse import SparseDarkChannel, SparseIntensities
from deblur_cli.core.pyramid import STEP, Pyramid
from deblur_cli.metrics import kernel_similarity


def table_1(image):
    dx, dy = gradient(image)
    return image, dx, dy, gradient(dx)[0], gradient(dy)[1], gradient(dx)[1]


@pytest.mark.parametrize("terms", [PAN2017.kernel, PAN2017.image, (1, 0, 0, 0, 0, 0)])
def test_kernel_solve_agrees_with_dense_least_squares(terms, monkeypatch):
    monkeypatch.setattr(kernel_fit, "DESCENT_STEPS", 300)
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(24, 32)).astype(np.float32)
    latent -= latent.mean()
    seen = convolve(latent, KERNEL, mode="wrap") + rng.normal(0, 0.3, latent.shape).astype("f4")
    start = np.full(KERNEL.shape, 1 / KERNEL.size, np.float32)
    everywhere = np.ones(latent.shape, bool)
    system = kernel_fit.kernel_system(latent, gradient(latent), seen, everywhere, start, terms)

    def weighted(image):
        return np.ravel([w**0.5 * f for w, f in zip(terms, table_1(image), strict=True)])

    taps = np.eye(KERNEL.size).reshape(-1, *KERNEL.shape)
    matrix = np.array([weighted(convolve(latent, tap, mode="wrap")) for tap in taps]).T
    ridge = np.eye(KERNEL.size) * np.linalg.norm(matrix[:, 0]) * 0.02**0.5
    expected = nnls(np.vstack([matrix, ridge]), np.r_[weighted(seen), np.zeros(KERNEL.size)])[0]
    assert np.allclose(system.solve(start, 2).ravel(), expected / expected.sum(), atol=1e-3)


def test_unknown_pixels_do_not_move_the_kernel():
    latent = np.random.default_rng(0).random((32, 32), np.float32)
    seen, known = convolve(latent, KERNEL, mode="wrap"), np.ones(latent.shape, bool)
    seen[:8], known[:8] = 5 * latent[8:16], False
    system = kernel_fit.kernel_system(latent, gradient(latent), seen, known, KERNEL, PAN2017.kernel)
    assert np.allclose(system.solve(KERNEL, 1e-6), KERNEL, atol=1e-4)


@pytest.mark.parametrize("factor", [0.5, 1, STEP, 4])
def test_rescaled_kernels_are_centred_and_keep_their_shape(factor):
    kernel = np.pad(line_kernel(15, 0.4), ((0, 5), (3, 0)))
    result = rescaled(kernel, factor)
    assert np.allclose(
        centre_of_mass(result), np.array(result.shape) // 2, atol=0.06 * factor + 0.03
    )
    assert spread(result) == pytest.approx(factor * spread(kernel), rel=0.05)


def test_pruning_drops_specks_and_keeps_faint_trails():
    kernel = np.zeros((15, 15), np.float32)
    kernel[7, 7], kernel[7, 8:], kernel[1, 1] = 1, 0.08, 0.08
    result = pruned(kernel, 0.05, 0.06)
    assert result[1, 1] == 0 and result[7, 7:].all()


def test_recentring_a_kernel_whose_middle_is_empty_within_a_narrow_limit():
    ends = np.array([[0.5, 0, 0, 0, 0, 0, 0.5]], np.float32)
    assert recentred(ends, 2).shape == (5, 11)
    assert recentred(ends, 0, 3).tolist() == [[1]]


def test_pyramid_levels_are_half_an_octave_apart(photograph):
    pyramid = Pyramid(to_grey(photograph))
    assert [pyramid[level].shape for level in (1, 2, 4)] == [(136, 181), (96, 128), (48, 64)]
    assert pyramid[3].mean() == pytest.approx(pyramid[0].mean(), abs=0.005)


def test_text_prior_pulls_smudges_to_the_paper_and_leaves_ink():
    page = np.array([[0.8, 0.85, 0.75, 0.1]], np.float32)
    right_side, penalty = SparseIntensities(4e-4, background=0.8, dark_ink=True).step(page, 1)
    assert np.allclose(right_side / penalty.intensity, [[0.8, 0.8, 0.8, 0.1]])


def test_dark_channel_prior_darkens_only_the_darkest_pixel_of_a_patch():
    image = np.full((5, 5), 0.1, np.float32)
    image[2, 2] = 0.05
    right_side, penalty = SparseDarkChannel(4e-4, patch=5).step(image, 1)
    assert np.allclose(right_side / penalty.intensity, np.where(image < 0.1, 0, 0.1))


@pytest.mark.parametrize("kernel", [disk_kernel(4.3), recentred(line_kernel(17, 0.6))])
def test_simple_blurs_are_read_from_the_cepstrum(photograph, kernel):
    crops = scene_of(blurred(photograph, kernel)).crops(0, 0, 1)
    assert (
        max(kernel_similarity(found, kernel) for found in parametric_blurs(crops, 50).values())
        > 0.9
    )


def test_the_critic_prefers_the_true_kernel_and_sees_where_it_does_not_fit(photograph):
    kernel = recentred(line_kernel(11, 0.6))
    scene = scene_of(np.hstack([blurred(photograph, kernel), photograph]))
    true, *wrong = (
        scene.ratings(0, np.s_[0:, 0:], k).gain for k in (kernel, kernel[::-1], disk_kernel(5))
    )
    assert true[:, :28].mean() > 0.5 > max(gain[:, :28].mean() for gain in wrong)
    assert true[:, 36:].mean() < -0.5


def test_crops_go_to_edges_in_all_directions_rather_than_stripes(photograph):
    picture = np.full((1200, 1600), 0.5, np.float32)
    picture[:500] = np.arange(1600) // 20 % 2 * 0.9
    picture[800:1100, 1100:1500] = 0.9 * cv2.resize(to_grey(photograph), (400, 300))
    (crop,) = scene_of(picture).crops(0, 15, 1)
    assert np.mean(gradient(crop.grey)[1] != 0) > 0.6
