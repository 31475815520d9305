"""For any picture, each engine returns finite pixels of the same shape, or a due refusal."""

from typing import get_args

import cv2
import numpy as np
import pytest
from fixtures import blurred
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from deblur_cli import (
    BlindSettings,
    DeblurError,
    NonblindSettings,
    PairSettings,
    deblur_blind,
    deblur_pair,
    deconvolve,
)
from deblur_cli.settings.blind import PriorName

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CONTENTS = {
    "scene": lambda scene, rng: scene,
    "black": lambda scene, rng: scene * 0,
    "grey": lambda scene, rng: scene * 0 + 0.5,
    "white": lambda scene, rng: scene * 0 + 1,
    "saturated": lambda scene, rng: np.minimum(scene * 6, 1),
    "two tones": lambda scene, rng: scene > 0.5,
    "one star": lambda scene, rng: scene == scene.max(),
    "dim": lambda scene, rng: scene / 100,
    "noise": lambda scene, rng: rng.random(scene.shape),
    "beyond the range": lambda scene, rng: scene * 3000 - 500,
}
SIDES = st.sampled_from([1, 2, 3, 7, 16, 33, 64, 97])
RECIPES = st.tuples(
    SIDES,
    SIDES,
    st.sampled_from([(), (3,)]),
    st.sampled_from(list(CONTENTS)),
    st.sampled_from([255, 65535, None]),
)
ORDINARY = (97, 64, (3,), "scene", 255)
seeded = settings(
    max_examples=16,
    derandomize=True,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.differing_executors],
)


def picture(photograph, height, width, channels, content, levels):
    scene = photograph[:height, :width] if channels else photograph[:height, :width, 1]
    pixels = CONTENTS[content](blurred(scene), np.random.default_rng(0))
    pixels = np.asarray(np.rint(pixels * levels) / levels if levels else pixels, np.float32)
    pixels.flags.writeable = False  # an engine must not change its input
    return pixels


def check(engine, image, *args, must_refuse="", may_refuse=""):
    """The result, or None after a refusal. One that gives neither of these causes is a fault."""
    try:
        result = engine(image, *args)
    except DeblurError as error:
        cause = must_refuse or may_refuse
        assert cause and cause in str(error) and "\n" not in str(error), error
        return None
    assert not must_refuse
    blurred_shot = args[0] if getattr(result, "swapped", False) else image
    assert (result.image.shape, result.image.dtype) == (blurred_shot.shape, np.float32)
    assert np.isfinite(result.image).all()
    return result


@pytest.mark.parametrize("prior", ["learned", "tv"])
@seeded
@given(recipe=RECIPES, kernel=st.tuples(st.integers(1, 6), st.integers(1, 6)))
@example(recipe=ORDINARY, kernel=(4, 5))
def test_nonblind(photograph, prior, recipe, kernel):
    chosen = NonblindSettings(final_prior=prior)
    too_large = kernel[0] > recipe[0] or kernel[1] > recipe[1]
    cause = "larger than the picture" if too_large else ""
    check(deconvolve, picture(photograph, *recipe), np.ones(kernel), chosen, must_refuse=cause)


@pytest.mark.parametrize("motion", ["auto", "nonuniform"])
@seeded
@given(recipe=RECIPES, prior=st.sampled_from(get_args(PriorName)))
@example(recipe=ORDINARY, prior="gradient")
@example(recipe=(64, 33, (), "white", 255), prior="text")
def test_blind(photograph, motion, recipe, prior):
    image, chosen = picture(photograph, *recipe), BlindSettings(prior=prior, motion=motion)
    if min(image.shape[:2]) < 16:
        check(deblur_blind, image, chosen, must_refuse="too small")
    elif np.ptp(image) == 0:
        assert check(deblur_blind, image, chosen).status == "sharp"
    elif recipe == ORDINARY:
        assert check(deblur_blind, image, chosen).status == "deblurred"
    else:
        check(deblur_blind, image, chosen, may_refuse="no credible")


@pytest.mark.parametrize("method", ["fusion", "ogmm"])
@seeded
@given(recipe=RECIPES, other=st.none() | RECIPES)
@example(recipe=ORDINARY, other=None)
def test_pair(photograph, method, recipe, other):
    long = picture(photograph, *recipe)
    short = picture(photograph, *other) if other else long / 4
    turns = (short.shape[:2], short.shape[1::-1])
    same_shape = any(np.isclose(len(long) * w, long.shape[1] * h, 0.02) for h, w in turns)
    check(
        deblur_pair,
        long,
        short,
        PairSettings(method=method),
        must_refuse="" if same_shape else "differ in shape",
        may_refuse="same scene" if other else "",
    )


@pytest.mark.parametrize("engine", ["nonblind", "blind", "fusion", "ogmm"])
def test_pixels_do_not_depend_on_the_threads(photograph, engine):
    sharp = np.hstack([photograph, photograph[::-1]] * 2)  # wide enough for several tiles
    long = blurred(sharp, np.eye(7, dtype=np.float32) / 7)
    noise = np.random.default_rng(0).normal(0, 0.01, sharp.shape).astype(np.float32)
    engines = {
        "nonblind": lambda: deconvolve(long, np.eye(7)),
        "blind": lambda: deblur_blind(long),
        "fusion": lambda: deblur_pair(long, sharp / 3 + noise),
        "ogmm": lambda: deblur_pair(long, sharp / 3 + noise, PairSettings(method="ogmm")),
    }
    budget, results = cv2.getNumThreads(), []
    try:
        for threads in (1, 3):
            cv2.setNumThreads(threads)
            results.append(engines[engine]().image)
    finally:
        cv2.setNumThreads(budget)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("shape", [(40, 40, 4), (40, 40, 1), (0, 40), (40,)])
def test_arrays_that_are_no_picture_are_refused_by_their_shape(shape):
    array = np.zeros(shape, np.float32)
    for engine, more in ((deblur_blind, ()), (deconvolve, ([[1]],)), (deblur_pair, (array,))):
        with pytest.raises(DeblurError, match="must have the shape"):
            engine(array, *more)
