"""From a kernel that is about right to the final one, in the tone in which the blur happened."""

from dataclasses import replace

from deblur_cli.analysis.effective_noise import effective_noise
from deblur_cli.analysis.picture import Analysis
from deblur_cli.analysis.tone import linear_lead
from deblur_cli.blind.alternation import Schedule
from deblur_cli.blind.cost import SparsityCost, mean_cost
from deblur_cli.blind.scene import Scene
from deblur_cli.blind.uniform.search import (
    FINE,
    LEARNED,
    REFINEMENT_CROPS,
    SEARCH_CROPS,
    Candidate,
    Learned,
    parametric_candidates,
    refined,
)
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.srgb import Tone
from deblur_cli.metrics import kernel_similarity
from deblur_cli.settings.blind import BlindSettings

# A free kernel gains about this much evidence by fitting noise, over a simple one akin to it.
OVERFIT = 0.04
AKIN = 0.7
# An L0 kernel less like the refiner's than this has strayed into the picture's texture.
AGREED = 0.9
# In units of `linear_lead`. Clipped lights spoil the trial in linear light, yet suggest a camera.
SURELY_ENCODED = -0.06
CLIPPED_ALLOWANCE = 0.013
SOME_CLIPPED = 0.02


def settle_tone(
    analysis: Analysis,
    scenes: dict[Tone, Scene],
    candidate: Candidate,
    settings: BlindSettings,
    terms: Terms,
) -> tuple[Tone, Candidate]:
    """Which of `scenes` to go on with, and the candidate to start from there."""
    if len(scenes) == 1:
        return next(iter(scenes)), candidate
    if analysis.has_white_background:  # pure white comes from a scanner or a program
        return "encoded", candidate
    rough = candidate.at(0).kernel
    noise = effective_noise(analysis, rough)
    if linear_lead(analysis.picture, rough, noise) < SURELY_ENCODED:
        return "encoded", candidate
    # A kernel favours the tone that it was fitted in, and the search runs on encoded values.
    trial = refined(scenes["linear"], candidate, 1, replace(FINE, rounds=4), settings, terms)
    clipped_share = analysis.clipped[0].mean() / 255
    has_lights = clipped_share > SOME_CLIPPED and settings.prior != "text"
    allowance = CLIPPED_ALLOWANCE if has_lights else 0
    if linear_lead(analysis.picture, trial.at(0).kernel, noise) < -allowance:
        return "encoded", candidate
    return "linear", trial


def refinement(
    scene: Scene, candidate: Candidate, settings: BlindSettings, terms: Terms
) -> Candidate:
    """Bring out the faint parts of the kernel, unless a simple blur will do as well.

    The refiner has the last word, unless a prior was chosen for the picture and agrees with it.
    """

    def after(*stages: Schedule | Learned) -> Candidate:
        result = candidate
        for schedule in stages:
            result = refined(scene, result, REFINEMENT_CROPS, schedule, settings, terms)
        return result

    if settings.estimator == "l0":
        best = after(FINE)
    elif settings.prior == "gradient":
        best = after(replace(FINE, rounds=2), LEARNED)
    else:
        by_prior, learned = after(FINE), after(LEARNED)
        best = by_prior if kernel_similarity(by_prior.kernel, learned.kernel) > AGREED else learned
    return _simplified(scene, best, settings)


def _simplified(scene: Scene, candidate: Candidate, settings: BlindSettings) -> Candidate:
    crops = scene.crops(candidate.level, candidate.side, SEARCH_CROPS)
    candidates = parametric_candidates(crops, scene.widest_kernel(candidate.level), [candidate])
    simple = [kernel for kernel in candidates if kernel_similarity(kernel, candidate.kernel) > AKIN]
    if not simple:
        return candidate
    costs_on = [SparsityCost(crop) for crop in crops]
    costs = [mean_cost(costs_on, kernel) for kernel in simple]
    if min(costs) > mean_cost(costs_on, candidate.kernel) + OVERFIT:
        return candidate
    return replace(candidate, kernel=simple[costs.index(min(costs))])
