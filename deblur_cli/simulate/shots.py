"""A sharp picture becomes a blurred long exposure and a noisy short one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import Blur
from deblur_cli.core.srgb import to_linear
from deblur_cli.settings.synth import SynthSettings
from deblur_cli.simulate.blur import (
    PAPER_TYPES,
    change_view,
    convolve,
    pose_blur,
    regional_blur,
)
from deblur_cli.simulate.sensor import capture, gaussian_noise
from deblur_cli.simulate.shake import shake_kernel, shake_poses


@dataclass(frozen=True)
class Shots:
    blurred: Array
    noisy: Array
    blur: Blur | None  # the true kernel or pose weights, for camera shake


def _blur(
    scene: Array, settings: SynthSettings, rng: np.random.Generator
) -> tuple[Array, Blur | None]:
    if settings.blur == "shake":
        kernel = shake_kernel(rng, settings.size | 1)
        return convolve(scene, kernel), kernel
    if settings.blur == "roll":
        poses = shake_poses(rng, scene.shape, settings.size, settings.roll)
        return pose_blur(scene, poses), poses
    kinds = PAPER_TYPES.get(settings.blur, (settings.blur,))
    return regional_blur(scene, kinds, settings.size, rng), None


def synthesise(sharp: Array, settings: SynthSettings, rng: np.random.Generator) -> Shots:
    """Both shots have the shape of `sharp`, and the blurred one has its view.

    With `settings.stops`, blur and noise arise in linear light, as in a camera. Without, they act
    on the stored values, as in published benchmarks.
    """
    scene = to_linear(sharp) if settings.stops else sharp
    blurred, blur = _blur(scene, settings, rng)
    noisy = change_view(scene, settings.view, rng)
    if settings.stops:
        blurred = capture(blurred, 0, rng)
        return Shots(blurred, capture(noisy, settings.stops, rng), blur)
    blurred = gaussian_noise(blurred, settings.blurred_noise / 255, rng)
    return Shots(blurred, gaussian_noise(noisy, settings.noise / 255, rng), blur)


def synthesise_burst(
    sharp: Array, settings: SynthSettings, rng: np.random.Generator
) -> Iterator[Array]:
    """Shots as a camera takes them, each with a blur of its own. The first has the view of `sharp`.

    They get darker, noisier and steadier in even steps, down to `settings.stops` under the first.
    """
    scene = to_linear(sharp)
    for index, stops in enumerate(np.linspace(0, settings.stops, settings.burst).tolist()):
        share = 2.0**-stops
        shorter = {"size": max(3, round(settings.size * share)), "roll": settings.roll * share}
        view = change_view(scene, settings.view, rng) if index else scene
        yield capture(_blur(view, settings.model_copy(update=shorter), rng)[0], stops, rng)
