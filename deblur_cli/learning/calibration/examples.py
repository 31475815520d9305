"""Simulated shots, put through the real analysis and the real search."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from deblur_cli.analysis.layers import Layers
from deblur_cli.analysis.picture import Analysis
from deblur_cli.analysis.tone import tone_features
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.engine import LEAST_LOG_ODDS
from deblur_cli.blind.poses.search import PoseSearch
from deblur_cli.blind.proposals import (
    CONVINCING_ZEROS,
    Proposals,
    pose_features,
    poses_from_trial,
    propose_field,
    propose_kernels,
)
from deblur_cli.blind.scene import Scene
from deblur_cli.blind.score import Scorer
from deblur_cli.core.arrays import Array, to_grey
from deblur_cli.core.blur import blur_spread
from deblur_cli.core.data_terms import DEFAULT
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.progress import no_progress
from deblur_cli.core.srgb import Tone, to_linear
from deblur_cli.learning.calibration.fitting import Row
from deblur_cli.learning.networks.wrong_kernels import wrong_kernel
from deblur_cli.metrics import align, psnr
from deblur_cli.networks.constants import GAIN_KNEE
from deblur_cli.nonblind.photographic import restore_layers
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.simulate.everyday import Shot, Sources, everyday_shot

# Deviations, in pixels, from which a kernel is a blur, and a subject with its lens is out of focus.
LEAST_BLUR, LEAST_SUBJECT_BLUR = 0.9, 1.4
# Any change to a picture whose subject is in focus counts as at least this loss in dB.
UNWANTED = -1.5
# Poses and fields are slow to find, so they are tried on only this share of the uniform shots.
NEEDLESS_SHARE = 0.25
# Nor is more than this share restored of the candidates whose score trails by so much.
HOPELESS_SHARE, HOPELESS = 0.3, 1.5
GREY_SHARE = 0.25
# A verdict counts by the dB that it wins or loses, within these limits.
STAKES = (0.6, 8.0)
# Spoiling a sharp picture is this much worse than missing a blurred one.
SHARP_STAKE = 2.0
# The tone is also chosen with estimates, and where one kernel stands for a blur that varies.
WRONG_BLUR_SHARE = 0.4
SETTINGS, TERMS = BlindSettings(), DEFAULT.kernel


@dataclass(frozen=True)
class Search:
    """What the search found in a shot, with the tone and the real gain in dB of each candidate."""

    tones: dict[Candidate, Tone]
    gains: dict[Candidate, float]
    trial: PoseWeights | None
    trial_weight: float


def _is_blurred(shot: Shot) -> bool:
    finest = shot.covariance[..., ::2].max(axis=2).min()
    if shot.subject_blur is not None and finest < LEAST_SUBJECT_BLUR**2:
        return False
    return blur_spread(shot.blur, shot.cover.shape) > LEAST_BLUR


def analysis_rows(sources: Sources, seed: int, index: int) -> dict[str, list[Row]]:
    """For the models that need no search."""
    rng = np.random.default_rng([seed, 0, index])
    height, width = rng.integers(200, 560, 2).tolist()
    shot = everyday_shot(rng, sources, (height, width), (3, 70), 0.3, 0.2, 0.25)
    analysis = Analysis(shot.blurred)
    rows = {"blurred": [Row(analysis.blur_map.features, _is_blurred(shot), index)]}
    if _is_blurred(shot):
        is_linear = shot.tone == "linear"
        if rng.random() < GREY_SHARE:
            is_raw = is_linear and rng.random() < 0.5  # as a scientific camera stores it
            analysis = Analysis(to_grey(to_linear(shot.blurred) if is_raw else shot.blurred))
            is_linear = is_linear and not is_raw
        blur = shot.blur
        if rng.random() < WRONG_BLUR_SHARE:
            torch.manual_seed(rng.integers(2**31))
            blur = wrong_kernel(rng, Candidate(blur, 0).kernel)
        features = tone_features(analysis, [blur])
        rows["linear"] = [Row(features, is_linear, index)]
    return rows


def _search_shot(sources: Sources, seed: int, index: int) -> tuple[Shot, np.random.Generator]:
    rng = np.random.default_rng([seed, 1, index])
    height, width = rng.integers(280, 440, 2).tolist()
    return everyday_shot(rng, sources, (height, width), (4, 60), 0.22, 0.22, 0.45, 0.55), rng


def run_search(sources: Sources, seed: int, index: int) -> Search | None:
    """None where blind-deblur would be far from searching."""
    shot, rng = _search_shot(sources, seed, index)
    analysis = Analysis(shot.blurred)
    if analysis.is_flat or analysis.blur_map.blurred_log_odds < LEAST_LOG_ODDS - 1:
        return None
    kernels = propose_kernels(analysis, None, SETTINGS, TERMS, no_progress)
    tones, trial = dict.fromkeys(kernels.candidates, kernels.scene.tone), None
    hopeless = [c for c in tones if kernels.scorer.score(c) < kernels.score - HOPELESS]
    skipped = [c for c in hopeless if rng.random() > HOPELESS_SHARE]
    share = 1 if isinstance(shot.blur, PoseWeights) else NEEDLESS_SHARE
    if kernels.zeros <= CONVINCING_ZEROS and rng.random() < share:
        trial = PoseSearch(kernels.scene, kernels.candidates[0], SETTINGS, TERMS).from_kernel()
        poses = poses_from_trial(kernels, trial, None, SETTINGS, TERMS, no_progress)
        tones[poses.candidates[0]] = poses.scene.tone

    gains = _gains(shot, {c: tone for c, tone in tones.items() if c not in skipped})
    return Search(tones, gains, trial, 1 / share)


def _gains(shot: Shot, tones: dict[Candidate, Tone]) -> dict[Candidate, float]:
    # One channel costs the network as much as three, but all else less.
    green = Analysis(np.ascontiguousarray(shot.blurred[..., 1]))

    def quality(image: Array) -> float:
        return psnr(*align(image.clip(0, 1), np.ascontiguousarray(shot.sharp[..., 1]), 16)[:2])

    before, most = quality(shot.blurred[..., 1]), np.inf if _is_blurred(shot) else UNWANTED

    def gain(candidate: Candidate) -> float:
        toned = NonblindSettings(tone=tones[candidate])
        blur = candidate.whole(green.picture.shape)
        image = restore_layers(green, blur, Layers(), toned, DEFAULT, no_progress).image
        return min(quality(image) - before, most)

    return {candidate: gain(candidate) for candidate in tones}


def run_field_search(sources: Sources, seed: int, index: int, found: Search) -> Search | None:
    """The field alone, after the others were `found`. None for the shots that are left out."""
    shot, rng = _search_shot(sources, seed, index)
    varies = isinstance(shot.blur, PoseWeights) or shot.subject_blur is not None
    share = 1 if varies and _is_blurred(shot) else NEEDLESS_SHARE
    if rng.random() > share:
        return None
    candidates = [c for c in found.tones if c.kind != "poses"]
    scene = Scene(Analysis(shot.blurred), found.tones[candidates[0]])
    scorer = Scorer(scene, [c for c in candidates if c.kind == "kernel"])
    asked = BlindSettings(motion="local")
    kernels = Proposals(scene, scorer, candidates)
    field = propose_field(kernels, kernels, None, asked, no_progress)
    tones = {field.candidates[0]: field.scene.tone} if field else {}
    return Search(tones, _gains(shot, tones), None, 1 / share)


def search_rows(
    sources: Sources, seed: int, index: int, found: Search, field: Search | None
) -> dict[str, list[Row]]:
    """For the models of the gain, of whether there is any, and of whether poses will win."""
    shot = _search_shot(sources, seed, index)[0]
    analysis = Analysis(shot.blurred)
    tones, gains = found.tones, found.gains
    if field:
        tones, gains = tones | field.tones, gains | field.gains
    kernels = [c for c in tones if c.kind == "kernel"]
    scorers = {tone: Scorer(Scene(analysis, tone), kernels) for tone in {*tones.values()}}
    features = {c: scorers[tones[c]].features(c) for c in gains}
    rows: dict[str, list[Row]] = {"gain": [], "improves": []}
    for c, gain in gains.items():
        stake = np.clip(abs(gain), *STAKES) * (1 if _is_blurred(shot) else SHARP_STAKE)
        rows["improves"].append(Row(features[c], gain > 0, index, stake))
        if _is_blurred(shot):
            rows["gain"].append(Row(features[c], GAIN_KNEE * math.asinh(gain / GAIN_KNEE), index))
    if found.trial:
        best, *_, poses = found.gains
        wins = found.gains[poses] > max(found.gains[best], 0) + 0.2
        measured = pose_features(features[best], found.trial)
        rows["poses"] = [Row(measured, wins, index, found.trial_weight)]
    return rows
