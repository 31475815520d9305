"""Transforms, blur operators and the solver, each against a direct computation."""

import numpy as np
import pytest
from fixtures import KERNEL
from scipy import ndimage, optimize, sparse

from deblur_cli.analysis.noise import white_noise
from deblur_cli.core import fourier
from deblur_cli.core.data_terms import INTENSITY_ONLY, PAN2017, data_spectrum
from deblur_cli.core.grid import Grid, gradient, gradient_adjoint
from deblur_cli.core.observation import PartialObservation
from deblur_cli.core.operators.uniform import Penalty, UniformBlur
from deblur_cli.core.operators.varying import LatticeBlur, blur_operator
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.priors.total_variation import TotalVariation
from deblur_cli.core.solver import solve
from deblur_cli.metrics import psnr
from deblur_cli.simulate.blur import pose_blur

TIME = np.linspace(-1, 1, 256)
PATH = np.column_stack([4 * TIME, 2 * np.cos(3 * TIME), 0.025 * np.sin(2 * TIME)])


def shake(shape, focal_length=None):
    return PoseWeights(PATH, np.full(len(PATH), 1 / len(PATH)), shape, focal_length)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def weighted(plane, terms):
    return fourier.ifft(fourier.fft(plane) * data_spectrum(terms, plane.shape))


@pytest.mark.parametrize("shape", [(8, 10), (7, 9), (8, 9), (7, 10)])
def test_packed_power_matches_the_complex_transform(shape):
    first, second = noise(2, *shape)
    expected = np.fft.ifft2(np.fft.fft2(first) * np.abs(np.fft.fft2(second)) ** 2).real
    found = fourier.ifft(fourier.fft(first) * fourier.power(fourier.fft(second)))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_one_spectrum_stands_for_the_six_filters():
    plane, terms = noise(12, 15), (0.1, 0.2, 0.05, 0.3, 0.15, 0.2)
    across, down = gradient(plane)
    filtered = plane, across, down, gradient(across)[0], gradient(down)[1], gradient(across)[1]
    expected = sum(weight * np.sum(f**2) for weight, f in zip(terms, filtered, strict=True))
    assert np.vdot(plane, weighted(plane, terms)) == pytest.approx(expected, rel=1e-4)


def test_gradient_adjoint():
    stack, field = noise(3, 9, 11), noise(2, 3, 9, 11, seed=1)
    expected = np.vdot(gradient(stack), field)
    assert np.vdot(stack, gradient_adjoint(*field)) == pytest.approx(expected, abs=1e-3)


def test_padding_keeps_the_picture_and_joins_its_edges():
    ramp = np.add.outer(np.linspace(0, 1, 40), np.linspace(0, 1, 50)).astype(np.float32)
    grid = Grid.around(ramp.shape, (21, 21))
    padded = grid.pad(ramp)
    np.testing.assert_array_equal(grid.crop(padded), ramp)
    assert np.abs(gradient(padded)).max() < 0.4  # the ramp itself drops by 1 at each edge


@pytest.mark.parametrize("shape", [(3, 5), (4, 6), (5, 2), (1, 1)])
def test_uniform_blur_is_convolution_about_the_middle_tap(shape):
    grid = Grid.around((20, 30), shape)
    plane, kernel = noise(*grid.shape), noise(*shape, seed=1)
    expected = ndimage.convolve(plane, kernel, mode="wrap")
    np.testing.assert_allclose(UniformBlur(kernel, grid).forward(plane), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "blur"),
    [
        ((90, 130), KERNEL),
        ((90, 130), shake((90, 130))),
        ((131, 77), shake((131, 77), focal_length=150)),
        ((9, 7), shake((9, 7))),
    ],
    ids=["uniform", "poses", "poses-wide-lens", "poses-smaller-than-a-tile"],
)
def test_adjoint(shape, blur):
    operator = blur_operator(blur, Grid.around(shape, (15, 15)))
    first, second = noise(2, 3, *operator.grid.shape)
    expected = np.vdot(operator.forward(first), second)
    assert np.vdot(first, operator.adjoint(second)) == pytest.approx(expected, abs=2e-3)


def test_tiles_match_a_sum_of_warped_views(photograph):
    sharp, poses = photograph[..., 1], shake(photograph.shape[:2])
    grid = Grid.around(sharp.shape, (25, 25))
    tiled = grid.crop(LatticeBlur(poses, grid).forward(grid.pad(sharp)))
    inner = np.s_[12:-12, 12:-12]
    assert psnr(tiled[inner], pose_blur(sharp, poses)[inner]) > 44


def test_tiles_leave_no_seams_on_a_flat_picture():
    operator = LatticeBlur(shake((150, 200)), Grid.around((150, 200), (25, 25)))
    np.testing.assert_allclose(
        operator.forward(np.ones(operator.grid.shape, np.float32)), 1, atol=1e-5
    )


def test_a_short_focal_length_widens_the_blur_towards_the_edge():
    yaw = PoseWeights(np.array([[5.0, 0, 0]]), np.ones(1), (401, 601), focal_length=600)
    for x in (0, 300, 600):
        exact = 600 * np.tan(np.arctan((x - 300) / 600) + 5 / 600) - (x - 300)
        assert yaw.shifts(x, 200)[0, 0] == pytest.approx(exact, abs=0.04)


def test_reframing_keeps_every_local_kernel():
    part = shake((100, 120))
    whole = part.reframed((400, 500), (30, 250))
    np.testing.assert_allclose(whole.shifts(260, 110), part.shifts(10, 80), atol=1e-9)


@pytest.mark.parametrize("terms", [INTENSITY_ONLY, PAN2017.image, PAN2017.kernel])
def test_wiener_solves_its_normal_equations(terms):
    operator = UniformBlur(KERNEL, Grid.around((30, 40), KERNEL.shape), terms)
    residual = noise(*operator.grid.shape)
    residual -= residual.mean()
    found = operator.wiener(residual, Penalty(gradient=0.1, intensity=0.01))
    pull = operator.adjoint(weighted(residual - operator.forward(found), terms))
    push = 0.1 * gradient_adjoint(*gradient(found)) + 0.01 * found
    np.testing.assert_allclose(pull, push, atol=1e-3)


def matrix_of(linear_map, shape):
    units = np.eye(shape[0] * shape[1], dtype=np.float32).reshape(-1, *shape)
    dense = np.array([linear_map(unit).ravel() for unit in units], float).T
    return sparse.csr_array(dense * (np.abs(dense) > 1e-6))


@pytest.mark.parametrize(
    ("blur", "terms", "framed", "excess_energy", "pixel_error"),
    [
        pytest.param(KERNEL, PAN2017.image, False, 0.0005, 0.002, id="six terms"),
        pytest.param(KERNEL, INTENSITY_ONLY, True, 0.002, 0.01, id="unknown border"),
        # Its x-update inverts tile by tile, so it settles near the minimum and not on it.
        pytest.param(shake((24, 32)), INTENSITY_ONLY, True, 0.1, 0.1, id="poses"),
    ],
)
def test_the_solver_reaches_the_minimum_of_eq_14(
    photograph, blur, terms, framed, excess_energy, pixel_error
):
    """Against L-BFGS on explicit matrices, with total variation very slightly smoothed."""
    mu, grid = 0.01, Grid.around((24, 32), (13, 13))
    operator = blur_operator(blur, grid, terms)
    blurred = operator.forward(grid.pad(photograph[None, 60:84, 90:122, 1]))
    blurred += 0.01 * noise(*blurred.shape)
    inside = grid.embed(np.ones((24, 32))) if framed else np.ones(grid.shape)

    k = matrix_of(operator.forward, grid.shape)
    dx, dy = (matrix_of(lambda u, a=a: np.roll(u, -1, a) - u, grid.shape) for a in (1, 0))
    filters = [sparse.diags_array(inside.ravel()), dx, dy, dx @ dx, dy @ dy, dx @ dy]
    data = sum(weight * f.T @ f for weight, f in zip(terms, filters, strict=True))

    def energy(x):
        residual = k @ x - blurred.ravel()
        across, down, weighed = dx @ x, dy @ x, data @ residual
        length = np.sqrt(across**2 + down**2 + 1e-4**2)
        slope = 2 * (k.T @ weighed) + mu * (dx.T @ (across / length) + dy.T @ (down / length))
        return residual @ weighed + mu * length.sum(), slope

    best = optimize.minimize(energy, blurred.ravel().astype(float), jac=True, method="L-BFGS-B")
    seen = PartialObservation(blurred, inside) if framed else None
    found = solve(operator, blurred, [TotalVariation(mu)], [0.15] * 300, observation=seen)
    assert energy(found.ravel())[0] == pytest.approx(best.fun, rel=excess_energy)
    assert np.abs(grid.crop(found[0] - best.x.reshape(grid.shape))).max() < pixel_error


def test_derivative_terms_alone_keep_the_mean(photograph):
    operator = UniformBlur(KERNEL, Grid.around((64, 80), KERNEL.shape), PAN2017.kernel)
    blurred = operator.grid.pad(photograph[None, :64, :80, 1])
    restored = solve(operator, blurred, [TotalVariation(0.01)], [0.1, 1e5])
    assert restored.mean() == pytest.approx(blurred.mean(), abs=1e-4)


@pytest.mark.parametrize("deviation", [0.01, 0.05])
def test_noise_is_measured_past_texture_and_clipped_areas(photograph, deviation):
    soft = ndimage.gaussian_filter(photograph, (1.5, 1.5, 0))
    noisy = soft + deviation * noise(*soft.shape)
    noisy[:96] = 1
    assert white_noise(noisy) == pytest.approx(deviation, rel=0.1)
