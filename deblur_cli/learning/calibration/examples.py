"""Simulated shots, put through the real analysis and the real search."""

from dataclasses import dataclass

import numpy as np

from deblur_cli.analysis.effective_noise import effective_noise
from deblur_cli.analysis.picture import Analysis
from deblur_cli.analysis.tone import tone_features
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.engine import LEAST_LOG_ODDS
from deblur_cli.blind.poses.search import PoseSearch
from deblur_cli.blind.proposals import (
    CONVINCING_ZEROS,
    Proposals,
    pose_features,
    propose_kernels,
)
from deblur_cli.blind.scene import Scene
from deblur_cli.blind.score import Scorer
from deblur_cli.core.arrays import Array, to_grey
from deblur_cli.core.data_terms import DEFAULT
from deblur_cli.core.kernels import spread
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.progress import no_progress
from deblur_cli.core.srgb import Tone, to_linear
from deblur_cli.metrics import align, psnr
from deblur_cli.networks.calibration import Features
from deblur_cli.nonblind.engine import restore
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.simulate.everyday import Shot, Sources, everyday_shot

# Deviations, in pixels, from which a kernel is a blur, and a subject with its lens is out of focus.
LEAST_BLUR, LEAST_SUBJECT_BLUR = 0.9, 1.4
# Any change to a picture whose subject is in focus counts as at least this loss in dB.
UNWANTED = -1.5
# Poses are slow to find, so they are tried on only this share of the shots that have no roll.
NEEDLESS_POSES = 0.3
GREY_SHARE = 0.25
SETTINGS = BlindSettings()


@dataclass(frozen=True)
class Row:
    """Rows of one `shot` compete with each other."""

    features: Features
    target: float
    shot: int
    weight: float = 1.0


@dataclass(frozen=True)
class Search:
    """What the search found in a shot, and the gain in dB that each candidate really brings."""

    tone: Tone
    gains: dict[Candidate, float]
    trial: PoseWeights | None
    pose_weight: float


def _is_blurred(shot: Shot) -> bool:
    if shot.has_subject and shot.covariance[..., ::2].max(axis=2).min() < LEAST_SUBJECT_BLUR**2:
        return False
    return spread(Candidate(shot.blur, 0).kernel) > LEAST_BLUR


def analysis_rows(sources: Sources, seed: int, index: int) -> dict[str, list[Row]]:
    """For the models that need no search."""
    rng = np.random.default_rng([seed, 0, index])
    height, width = rng.integers(200, 560, 2).tolist()
    shot = everyday_shot(rng, sources, (height, width), (3, 70), 0.3, 0.2)
    analysis = Analysis(shot.blurred)
    rows = {"blurred": [Row(analysis.blur_map.features, _is_blurred(shot), index)]}
    if _is_blurred(shot):
        is_linear = shot.tone == "linear"
        if rng.random() < GREY_SHARE:
            is_raw = is_linear and rng.random() < 0.5  # as a scientific camera stores it
            analysis = Analysis(to_grey(to_linear(shot.blurred) if is_raw else shot.blurred))
            is_linear = is_linear and not is_raw
        features = tone_features(analysis, [shot.blur], effective_noise(analysis, shot.blur))
        rows["linear"] = [Row(features, is_linear, index)]
    return rows


def _search_shot(sources: Sources, seed: int, index: int) -> tuple[Shot, np.random.Generator]:
    rng = np.random.default_rng([seed, 1, index])
    height, width = rng.integers(280, 440, 2).tolist()
    return everyday_shot(rng, sources, (height, width), (4, 60), 0.25, 0.25, 0.5, 0.5), rng


def run_search(sources: Sources, seed: int, index: int) -> Search | None:
    """None where blind-deblur would not search."""
    shot, rng = _search_shot(sources, seed, index)
    analysis = Analysis(shot.blurred)
    if analysis.is_flat or analysis.blur_map.blurred_log_odds < LEAST_LOG_ODDS:
        return None
    kernels = propose_kernels(analysis, None, SETTINGS, DEFAULT.kernel, no_progress)
    candidates, trial = list(kernels.candidates), None
    share = 1 if isinstance(shot.blur, PoseWeights) else NEEDLESS_POSES
    if kernels.scorer.features(candidates[0])["zeros"] <= CONVINCING_ZEROS and rng.random() < share:
        poses = PoseSearch(kernels.scene, candidates[0], SETTINGS, DEFAULT.kernel)
        trial = poses.from_kernel()
        candidates.append(poses.from_trial(trial, no_progress))

    # One channel costs the network as much as three, but all else less.
    green = Analysis(np.ascontiguousarray(shot.blurred[..., 1]))
    toned = NonblindSettings(tone=kernels.scene.tone)

    def quality(image: Array) -> float:
        return psnr(*align(image.clip(0, 1), np.ascontiguousarray(shot.sharp[..., 1]), 16)[:2])

    before, most = quality(shot.blurred[..., 1]), np.inf if _is_blurred(shot) else UNWANTED
    images = (restore(green, c.at(0).blur, toned, DEFAULT, no_progress).image for c in candidates)
    gains = [min(quality(image) - before, most) for image in images]
    return Search(kernels.scene.tone, dict(zip(candidates, gains, strict=True)), trial, 1 / share)


def search_rows(sources: Sources, seed: int, index: int, found: Search) -> dict[str, list[Row]]:
    """For the models of the gain, and of whether poses will beat the best kernel."""
    scene = Scene(Analysis(_search_shot(sources, seed, index)[0].blurred), found.tone)
    scorer = Scorer(scene, [c for c in found.gains if c.kind == "kernel"])
    rows = {"gain": [Row(scorer.features(c), gain, index) for c, gain in found.gains.items()]}
    if found.trial:
        best, *_, poses = found.gains
        features = pose_features(Proposals(scene, scorer, [best]), found.trial)
        wins = found.gains[poses] > max(found.gains[best], 0) + 0.2
        rows["poses"] = [Row(features, wins, index, found.pose_weight)]
    return rows
