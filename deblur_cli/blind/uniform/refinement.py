"""From a kernel that is about right to the final one, in the tone in which the blur happened."""

from dataclasses import replace

from deblur_cli.analysis.effective_noise import effective_noise
from deblur_cli.analysis.tone import linear_lead
from deblur_cli.blind.alternation import Tactic
from deblur_cli.blind.cost import Evidence, mean_cost
from deblur_cli.blind.scene import Scene
from deblur_cli.blind.uniform.search import (
    FINE,
    FINISH_CROPS,
    LEARNED,
    SEARCH_CROPS,
    Guess,
    Learned,
    polish,
    simple_rivals,
    widest_kernel,
)
from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.srgb import Tone
from deblur_cli.metrics import kernel_similarity
from deblur_cli.settings.blind import BlindSettings

# A free kernel gains about this much evidence by fitting noise, over a simple one akin to it.
OVERFIT = 0.04
AKIN = 0.7
# An L0 finish that ends less like the refiner's than this has strayed into the picture's texture.
AGREED = 0.9
# In units of `linear_lead`. Clipped lights spoil the trial in linear light, yet suggest a camera.
SURELY_ENCODED = -0.06
CLIPPED_ALLOWANCE = 0.013
SOME_CLIPPED = 0.02


def settle_tone(
    picture: Array, scenes: dict[Tone, Scene], guess: Guess, settings: BlindSettings, terms: Terms
) -> tuple[Tone, Guess]:
    """Which of `scenes` to go on with, and the guess to start from there."""
    if len(scenes) == 1:
        return next(iter(scenes)), guess
    if scenes["encoded"].on_paper:  # pure white paper comes from a scanner or a program
        return "encoded", guess
    rough = guess.at(0).kernel
    noise = effective_noise(picture, rough)
    if linear_lead(picture, rough, noise) < SURELY_ENCODED:
        return "encoded", guess
    # A kernel favours the tone that it was fitted in, and the search runs on encoded values.
    trial = polish(scenes["linear"], guess, 1, replace(FINE, rounds=4), settings, terms)
    has_lights = scenes["linear"].clipped_share > SOME_CLIPPED and settings.prior != "text"
    allowance = CLIPPED_ALLOWANCE if has_lights else 0
    if linear_lead(picture, trial.at(0).kernel, noise) < -allowance:
        return "encoded", guess
    return "linear", trial


def finish(scene: Scene, guess: Guess, settings: BlindSettings, terms: Terms) -> Guess:
    """Bring out the faint parts of the kernel, unless a simple blur will do as well.

    The refiner has the last word, unless a prior was chosen for the picture and agrees with it.
    """

    def polished(*stages: Tactic | Learned) -> Guess:
        result = guess
        for tactic in stages:
            result = polish(scene, result, FINISH_CROPS, tactic, settings, terms)
        return result

    if settings.estimator == "l0":
        best = polished(FINE)
    elif settings.prior == "gradient":
        best = polished(replace(FINE, rounds=2), LEARNED)
    else:
        by_prior, learned = polished(FINE), polished(LEARNED)
        best = by_prior if kernel_similarity(by_prior.kernel, learned.kernel) > AGREED else learned
    return _simplified(scene, best, settings)


def _simplified(scene: Scene, guess: Guess, settings: BlindSettings) -> Guess:
    crops = scene.crops(guess.level, guess.side, SEARCH_CROPS)
    rivals = simple_rivals(crops, widest_kernel(scene, guess.level, settings), [guess])
    simple = [kernel for kernel in rivals if kernel_similarity(kernel, guess.kernel) > AKIN]
    if not simple:
        return guess
    judges = [Evidence(crop) for crop in crops]
    costs = [mean_cost(judges, kernel) for kernel in simple]
    if min(costs) > mean_cost(judges, guess.kernel) + OVERFIT:
        return guess
    return replace(guess, kernel=simple[costs.index(min(costs))])
