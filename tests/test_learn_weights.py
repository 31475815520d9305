from functools import partial

import cv2
import numpy as np
import pytest
import yaml
from scipy import ndimage, optimize

from deblur_cli.blind.kernel_fit import kernel_system
from deblur_cli.core.arrays import to_grey
from deblur_cli.core.data_terms import PAN2017
from deblur_cli.core.grid import gradient
from deblur_cli.files.config.weights import read_weights
from deblur_cli.files.photo.encode import write_photo
from deblur_cli.files.photo.model import Photo
from deblur_cli.learning.weights import training
from deblur_cli.learning.weights.descent import Iterate, best, next_terms, summarise
from deblur_cli.learning.weights.image_stage import image_gradient
from deblur_cli.learning.weights.kernel_stage import aligned, kernel_loss
from deblur_cli.settings.learning import LearningSettings
from deblur_cli.simulate.shake import shake_kernel

TERMS = np.array([0.3, 0.2, 0.1, 0.15, 0.05, 0.2])
QUICK = ["--set", "crop=64", "--steps", 1, "-j", 1]


def finite_differences(loss, step):
    return [(loss(TERMS + step * u) - loss(TERMS - step * u)) / (2 * step) for u in np.eye(6)]


def blurred_crop(photograph, side, size):
    rng = np.random.default_rng(0)
    sharp, kernel = to_grey(photograph)[60:, 80:][:side, :side].copy(), shake_kernel(rng, size)
    noise = rng.normal(0, 0.01, sharp.shape).astype(np.float32)
    return sharp, ndimage.convolve(sharp, kernel, mode="wrap") + noise, kernel


def test_kernel_gradient_matches_finite_differences(photograph):
    sharp, blurred, kernel = blurred_crop(photograph, 64, 7)
    latent = cv2.medianBlur(sharp, 3)
    fit = partial(kernel_system, latent, gradient(latent), blurred, np.isfinite(blurred), kernel)
    support = kernel > 0

    def loss(terms):
        """Eq. 8, solved afresh from the equations that blind-deblur builds for these weights."""
        system, units = fit(tuple(terms)), np.eye(kernel.size)[support.ravel()].reshape(-1, 7, 7)
        lags = system.autocorrelation.astype(float)
        matrix = np.array([ndimage.convolve(u, lags, mode="constant")[support] for u in units])
        ridge = 0.02 * lags.max() * np.eye(len(units))
        taps = np.linalg.solve(matrix + ridge, system.correlation[support])
        return np.sum((taps / taps.sum() - kernel[support]) ** 2) / 2

    value, slopes = kernel_loss([fit(tuple(u)) for u in np.eye(6)], TERMS, 2, support, kernel)
    assert value == pytest.approx(loss(TERMS), rel=1e-3)
    np.testing.assert_allclose(
        slopes, finite_differences(loss, 5e-3), atol=0.01 * abs(slopes).max()
    )


def test_image_gradient_matches_finite_differences(photograph):
    sharp, blurred, kernel = blurred_crop(photograph, 12, 5)
    mu, smoothing = 0.01, 0.02
    units = np.eye(sharp.size).reshape(-1, *sharp.shape)
    blur = np.array([ndimage.convolve(u, kernel, mode="wrap").ravel() for u in units]).T
    dx, dy = (d.reshape(sharp.size, -1).T for d in gradient(units))
    filters = [np.eye(sharp.size), dx, dy, dx @ dx, dy @ dy, dx @ dy]

    def minimum(terms):
        """Where the gradient of Eq. 14 vanishes, with dense matrices."""
        data = sum(w * f.T @ f for w, f in zip(terms, filters, strict=True))

        def slope(x):
            length = np.sqrt((dx @ x) ** 2 + (dy @ x) ** 2 + smoothing**2)
            variation = dx.T @ (dx @ x / length) + dy.T @ (dy @ x / length)
            return 2 * blur.T @ (data @ (blur @ x - blurred.ravel())) + mu * variation

        return optimize.root(slope, sharp.ravel().astype(float), tol=1e-12).x.reshape(sharp.shape)

    image = minimum(TERMS).astype(np.float32)
    residual = ndimage.convolve(image, kernel, mode="wrap") - blurred
    slopes = image_gradient(image, residual, image - sharp, kernel, tuple(TERMS), mu, smoothing)
    expected = finite_differences(lambda w: np.sum((minimum(w) - sharp) ** 2) / 2, 1e-4)
    np.testing.assert_allclose(slopes, expected, atol=0.01 * abs(slopes).max())


def test_a_shifted_estimate_is_no_error():
    truth = cv2.GaussianBlur(np.pad(shake_kernel(np.random.default_rng(0), 9), 3), (0, 0), 0.8)
    estimate = ndimage.shift(np.pad(truth, 4), (2.5, -1.3))
    moved, outside = aligned(truth, estimate)
    assert np.sum((moved - estimate) ** 2) + outside < 0.01 * np.sum(truth**2)


def test_descent_reaches_a_minimum_on_the_simplex_and_ignores_held_back_examples():
    goal, settings = np.array([-0.1, 0.5, 0.3, 0.2, -0.2, 0]), LearningSettings(held_back=0.5)

    def misalignment(terms, goal):
        """Like both stages' losses, it depends only on the weights' proportions."""
        length = np.linalg.norm(terms)
        cosine = np.dot(terms, goal) / length
        return -cosine, (cosine * np.array(terms) / length - goal) / length

    history = []
    for _ in range(25):
        terms = next_terms(history, settings.rate)
        assert min(terms) >= 0
        assert sum(terms) == pytest.approx(1)
        results = [misalignment(terms, -goal), misalignment(terms, goal)]  # seed 0 holds back 0
        history.append(summarise(terms, results, settings))
    np.testing.assert_allclose(best(history).terms, goal.clip(0), atol=0.01)
    assert history[-1].held_back_loss == -history[-1].loss


@pytest.fixture
def pictures(tmp_path, photograph):
    for index in range(3):
        crop = photograph[40:160, 60 * index :][:, :120]
        write_photo(tmp_path / f"sharp/{index}.png", Photo(crop))


@pytest.mark.usefixtures("pictures")
def test_an_interrupted_run_resumes_to_the_same_file(deblur, tmp_path, monkeypatch):
    assert deblur("learn-weights", "sharp", "-o", "whole.yaml", *QUICK).exit_code == 0
    made = yaml.safe_load((tmp_path / "whole.yaml").read_text())["made"]
    assert (made["pictures"], made["held_back"]) == (3, 1)
    assert read_weights("whole.yaml").image[0] > 0.5  # white noise favours the intensity term
    assert cv2.imread("whole.loss.png").std() > 0

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(training, "image_stage", interrupt)
        assert deblur("learn-weights", "sharp", "-o", "w.yaml", *QUICK).exit_code == 130
    assert not (tmp_path / "w.yaml").exists()
    again = partial(deblur, "learn-weights", "sharp", "-o", "w.yaml", *QUICK)
    assert "--resume" in again().stderr
    assert "other pictures or settings" in again("--resume", "--seed", 1).stderr
    monkeypatch.setattr(training, "kernel_stage", interrupt)  # finished, so it must not run again
    assert again("--resume").exit_code == 0
    assert (tmp_path / "w.yaml").read_text() == (tmp_path / "whole.yaml").read_text()
    assert not (tmp_path / "w.checkpoint.json").exists()


@pytest.mark.usefixtures("pictures")
@pytest.mark.parametrize("prior", ["gradient", "text", "dark-channel", "normalized-sparsity"])
def test_own_triples_with_each_prior_and_one_stage(deblur, prior):
    deblur("synth", "sharp", "-o", "shots", "--size", 9, "-j", 1)
    done = deblur("learn-weights", "sharp", "-o", "w.yaml", "--blurred", "shots/blurred",
                  "--kernels", "shots/kernels", "--stage", "kernel", "--prior", prior,
                  "--weights", "pan2017", *QUICK)  # fmt: skip
    assert done.exit_code == 0
    weights = read_weights("w.yaml")
    assert weights.image == PAN2017.image
    assert weights.kernel != PAN2017.kernel


@pytest.mark.usefixtures("pictures")
def test_unusable_pictures_are_named_and_left_out(deblur, tmp_path, photograph):
    write_photo(tmp_path / "sharp/tiny.png", Photo(photograph[:40]))
    write_photo(tmp_path / "sharp/white.png", Photo(np.ones_like(photograph)))
    done = deblur("learn-weights", "sharp", "-o", "w.yaml", "--stage", "image", *QUICK)
    assert done.exit_code == 1
    assert "tiny.png: 256x40 is too small" in done.stderr
    assert "white.png: is flat" in done.stderr
    assert yaml.safe_load((tmp_path / "w.yaml").read_text())["made"]["pictures"] == 3


@pytest.mark.usefixtures("pictures")
def test_weights_that_only_fit_the_training_pictures_are_not_kept(deblur, tmp_path, monkeypatch):
    def overfitted(terms, losses, settings):
        """More weight on d/dx lowers the training loss and raises the held-back one."""
        return Iterate(terms, (0, -1, 0, 0, 0, 0), 1 - terms[1], 1 + abs(terms[1] - 0.2))

    monkeypatch.setattr(training, "kernel_stage", lambda *_: None)
    monkeypatch.setattr(training, "summarise", overfitted)
    done = deblur("learn-weights", "sharp", "-o", "w.yaml", "--stage", "kernel", *QUICK)
    assert read_weights("w.yaml").kernel == (0, 0.2, 0.2, 0.2, 0.2, 0.2)
    assert done.stderr == (
        "kernel stage, trained on the l0 estimator with the gradient prior: "
        "training loss 0.8 -> 0.8, held-back loss 1 -> 1\n"
    )
    assert yaml.safe_load((tmp_path / "w.yaml").read_text())["made"]["blind"]["estimator"] == "l0"


def test_blurred_shots_need_their_kernels(deblur):
    done = deblur("learn-weights", "sharp", "-o", "w.yaml", "--blurred", "blurred")
    assert done.exit_code == 2
    assert "--kernels" in done.stderr
