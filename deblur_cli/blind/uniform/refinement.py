"""From kernels that are about right to the final ones, in the tone in which the blur happened."""

from dataclasses import replace

from deblur_cli.blind.alternation import Schedule
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.scene import Scene
from deblur_cli.blind.uniform.parametric import lens_blur_like
from deblur_cli.blind.uniform.search import (
    FINE,
    LEARNED,
    REFINEMENT_CROPS,
    Learned,
    improved,
    parametric_candidates,
)
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.kernels import pruned, recentred
from deblur_cli.settings.blind import BlindSettings

# Taps under this share of the peak do not join two parts of a kernel.
FAINTEST_LINK = 0.02


def refitted(scene: Scene, rough: Candidate, settings: BlindSettings, terms: Terms) -> Candidate:
    """A few quick rounds, which carry a kernel into the tone of `scene`."""
    return improved(scene, rough, 1, replace(FINE, rounds=4), settings, terms)


def finalists(
    scene: Scene, rough: list[Candidate], settings: BlindSettings, terms: Terms
) -> list[Candidate]:
    """Each kernel with its faint parts brought out, then the likeliest disks and line."""
    routes: list[list[Schedule | Learned]] = [[replace(FINE, rounds=2), LEARNED]]
    if settings.estimator == "l0":
        routes = [[FINE]]
    elif settings.prior != "gradient":
        routes.append([FINE])  # the chosen prior has the last word on one more candidate
    found = []
    for route in routes:
        for candidate in rough:
            for schedule in route:
                candidate = improved(scene, candidate, REFINEMENT_CROPS, schedule, settings, terms)
            found.append(candidate)
    # A camera's path is in one piece, but lines of print leave echoes of it far out.
    whole = Candidate(recentred(pruned(found[0].kernel, FAINTEST_LINK, 1)), found[0].level)
    if whole.spread < 0.9 * found[0].spread:
        found.append(whole)
    disk = Candidate(lens_blur_like(found[0].kernel), found[0].level, "disk")
    return [*found, disk, *parametric_candidates(scene, found[0])]
