"""From kernels that are about right to the final ones, in the tone in which the blur happened."""

from dataclasses import replace
from functools import partial

from deblur_cli.blind.alternation import Schedule
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.scene import Scene
from deblur_cli.blind.score import Scorer
from deblur_cli.blind.uniform.parametric import lens_blur_like
from deblur_cli.blind.uniform.search import (
    ALIKE,
    FINE,
    LEARNED,
    REFINEMENT_CROPS,
    Learned,
    improved,
    parametric_candidates,
)
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.kernels import pruned, recentred
from deblur_cli.core.parallel import thread_map
from deblur_cli.metrics import kernel_similarity
from deblur_cli.settings.blind import BlindSettings

# Taps under this share of the peak do not join two parts of a kernel.
FAINTEST_LINK = 0.02
# A kernel whose main part has this share of its deviation has no echoes.
ECHOLESS = 0.82
# A detached part with less of the kernel's weight than this is dropped in any case.
SMALLEST_GHOST = 0.035
# The lead in score that the refiner's kernel needs over that of a prior that was asked for.
PRIOR_HEAD_START = 0.2


def refitted(scene: Scene, rough: Candidate, settings: BlindSettings, terms: Terms) -> Candidate:
    """A few quick rounds, which carry a kernel into the tone of `scene`."""
    return improved(scene, rough, 1, replace(FINE, rounds=4), settings, terms)


def finalists(
    scene: Scene, rough: list[Candidate], settings: BlindSettings, terms: Terms
) -> list[Candidate]:
    """Each kernel with its faint parts brought out, then the likeliest disks and line."""
    refined = thread_map(partial(_refined, scene, settings, terms), rough)
    found = [version for candidate in refined for version in _without_echoes(scene, candidate)]
    lens = Candidate(lens_blur_like(found[0].kernel), found[0].level, "lens")
    return [*found, lens, *parametric_candidates(scene, found[0])]


def _without_echoes(scene: Scene, candidate: Candidate) -> list[Candidate]:
    """A camera's path is in one piece, but lines of print leave echoes of it far out.

    They fit the spectrum well, so the score would keep them; the map does not see them.
    """
    candidate, whole = (
        Candidate(recentred(pruned(candidate.kernel, *limits)), candidate.level)
        for limits in ((0, SMALLEST_GHOST), (FAINTEST_LINK, 1))
    )
    if whole.spread > ECHOLESS * candidate.spread:
        return [candidate]
    is_nearer = whole.spread * candidate.spread > scene.analysis.blur_map.spread(0.5) ** 2
    return [whole] if is_nearer else [candidate, whole]


def _refined(scene: Scene, settings: BlindSettings, terms: Terms, rough: Candidate) -> Candidate:
    """A prior that was asked for has the last word, unless it strays or scores clearly lower."""

    def step(candidate: Candidate, schedule: Schedule | Learned) -> Candidate:
        return improved(scene, candidate, REFINEMENT_CROPS, schedule, settings, terms)

    if settings.estimator == "l0":
        return step(rough, FINE)
    learned = step(step(rough, replace(FINE, rounds=2)), LEARNED)
    if settings.prior == "gradient":
        return learned
    by_prior = step(learned, FINE)
    if kernel_similarity(by_prior.kernel, learned.kernel) <= ALIKE:
        return learned
    scorer = Scorer(scene, [learned, by_prior])
    return (
        by_prior if scorer.score(by_prior) + PRIOR_HEAD_START > scorer.score(learned) else learned
    )
