"""Estimating camera poses, and choosing between them and one kernel."""

import numpy as np
import pytest
from fixtures import blurred, scene_of
from skimage import data

from deblur_cli.blind import deblur_blind
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.poses import search as nonuniform_search
from deblur_cli.blind.poses.fit import cut_cells, fit_poses
from deblur_cli.blind.poses.lattice import enlarged, pruned_poses, with_neighbours
from deblur_cli.blind.score import Scorer
from deblur_cli.core.grid import Grid, gradient
from deblur_cli.core.kernels import identity_kernel
from deblur_cli.core.operators.varying import LatticeBlur
from deblur_cli.core.poses import PoseWeights
from deblur_cli.metrics import kernel_similarity, psnr
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.simulate.blur import pose_blur

TV = NonblindSettings(final_prior="tv")
SHARP = data.astronaut()[20:340, 60:460, 1].astype(np.float32) / 255
TIME = np.linspace(-1, 1, 256)
PATH = np.column_stack([4 * TIME, 2 * np.cos(3 * TIME), 0.025 * np.sin(2 * TIME)])
SHAKE = PoseWeights(PATH, np.full(256, 1 / 256), SHARP.shape).centred()
STILL = PoseWeights.from_kernel(identity_kernel(), SHARP.shape)
MIDDLE = SHAKE.local_kernel(200, 160)
NOISE = 0.004 * np.random.default_rng(0).standard_normal(SHARP.shape, np.float32)
ROLLED = pose_blur(SHARP, SHAKE) + NOISE
SHIFTED = blurred(SHARP, MIDDLE) + NOISE


def worst_corner(found):
    corners = [(x, y) for x in (30, 370) for y in (30, 290)]
    return min(kernel_similarity(found.local_kernel(*c), SHAKE.local_kernel(*c)) for c in corners)


def test_true_edges_give_the_true_poses():
    grid = Grid.around(SHARP.shape, (31, 31))
    edges, target = (np.array(gradient(grid.pad(image))) for image in (SHARP, ROLLED))
    found = STILL
    for _ in range(14):
        found = with_neighbours(found, 15)
        residual = grid.crop(target - LatticeBlur(found, grid).forward(edges))
        cells = cut_cells(grid.crop(edges), residual, (0, 0), 48, found.reach)
        found = pruned_poses(fit_poses(found, cells, gamma=2), 0.02)
    assert worst_corner(found) > 0.85


def test_roll_is_found_unasked_and_the_result_is_at_the_mean_pose():
    result = deblur_blind(ROLLED, nonblind=TV)
    assert isinstance(result.blur, PoseWeights)
    assert worst_corner(result.blur) > 0.7
    np.testing.assert_allclose(result.blur.weights @ result.blur.poses, 0, atol=1e-4)
    assert psnr(result.image, SHARP) > psnr(ROLLED, SHARP) + 5


def test_uniform_blur_is_not_searched_for_poses_in_earnest(monkeypatch):
    monkeypatch.delattr(nonuniform_search.PoseSearch, "from_trial")
    assert kernel_similarity(deblur_blind(SHIFTED, nonblind=TV).blur, MIDDLE) > 0.85


def test_poses_can_be_asked_for():
    part = np.s_[50:180, 110:260]
    forced = deblur_blind(SHIFTED[part], BlindSettings(motion="nonuniform", focal_length=900), TV)
    assert forced.blur.focal_length == pytest.approx(900)
    assert psnr(forced.image, SHARP[part]) > psnr(SHIFTED[part], SHARP[part]) + 2


def test_the_score_prefers_the_blur_that_happened():
    both = poses, kernel = Candidate(SHAKE, 0, "poses"), Candidate(MIDDLE, 0)
    rolled, shifted, sharp = (Scorer(scene_of(image), both) for image in (ROLLED, SHIFTED, SHARP))
    assert rolled.ranked(both) == [poses, kernel]
    assert shifted.ranked(both) == [kernel, poses]
    assert max(map(sharp.score, both)) < 0


def test_candidates_stay_within_the_size_limit():
    assert np.abs(with_neighbours(SHAKE, 3).poses[:, :2]).max() == 3


def test_enlarged_poses_give_kernels_without_holes():
    line = PoseWeights.from_kernel(np.full((1, 5), 0.2), (100, 100))
    profile = enlarged(line, (400, 400)).local_kernel(200, 200).sum(axis=0)
    middle = len(profile) // 2
    np.testing.assert_allclose(profile[middle - 9 : middle + 10], 0.05, atol=1e-3)
