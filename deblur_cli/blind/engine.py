"""Blind deblurring from end to end: estimate the blur, check it, then remove it."""

from dataclasses import dataclass
from typing import Literal

from deblur_cli.analysis.picture import Analysis
from deblur_cli.blind.poses.choice import estimate_poses
from deblur_cli.blind.scene import Scene
from deblur_cli.blind.uniform.refinement import refinement, settle_tone
from deblur_cli.blind.uniform.search import Candidate, search
from deblur_cli.blind.verdict import CRISP, Sharpness, judge_kernel
from deblur_cli.core.arrays import Array, checked_image
from deblur_cli.core.data_terms import DEFAULT, Terms, Weights
from deblur_cli.core.kernels import recentred
from deblur_cli.core.poses import SHORTEST_FOCAL_LENGTH, Blur, PoseWeights
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.core.srgb import Tone
from deblur_cli.core.tiling import Window
from deblur_cli.errors import DeblurError, NoCredibleKernelError, SettingsError
from deblur_cli.nonblind.engine import restore
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.nonblind import NonblindSettings

DEFAULT_SETTINGS = BlindSettings()
DEFAULT_NONBLIND = NonblindSettings()
SMALLEST_SIDE = 16


@dataclass(frozen=True)
class BlindResult:
    """A sharp picture is returned as it came, with no blur and no tone."""

    image: Array
    blur: Blur | None
    status: Literal["deblurred", "sharp"]
    tone: Tone | None


def deblur_blind(
    blurred: Array,
    settings: BlindSettings = DEFAULT_SETTINGS,
    nonblind: NonblindSettings = DEFAULT_NONBLIND,
    weights: Weights = DEFAULT,
    progress: Progress = no_progress,
) -> BlindResult:
    """Remove an unknown blur from an (H, W) or (H, W, 3) picture of any range.

    The result sits at the exposure's mean pose. Raises NoCredibleKernelError if the picture is not
    sharp, yet no estimate explains it better than no blur does.
    """
    blurred = checked_image(blurred)
    window = _region(blurred.shape, settings)
    analysis = Analysis(blurred)
    part = Analysis(analysis.picture[window]) if settings.region else analysis
    found = _estimate(part, settings, nonblind, weights.kernel, progress)
    if found is None:
        return BlindResult(blurred, None, "sharp", None)
    blur, tone = found
    if isinstance(blur, PoseWeights):
        blur = blur.reframed(blurred.shape, (window[0].start, window[1].start))
    restored = restore(
        analysis, blur, nonblind.model_copy(update={"tone": tone}), weights, progress
    )
    return BlindResult(restored.image, blur, "deblurred", restored.tone)


def _region(shape: tuple[int, ...], settings: BlindSettings) -> Window:
    """Where to estimate, once it is known to be large enough."""
    left, top, width, height = settings.region or (0, 0, shape[1], shape[0])
    if left + width > shape[1] or top + height > shape[0]:
        raise DeblurError(
            f"the region {left},{top},{width},{height} reaches outside the picture"
            f" ({shape[1]}x{shape[0]})"
        )
    if settings.focal_length and settings.focal_length < SHORTEST_FOCAL_LENGTH * max(shape[:2]):
        raise SettingsError(
            f"blind.focal_length = {settings.focal_length:g} is too short for any lens: it is in"
            f" pixels, which are millimetres times {max(shape[:2])} over the sensor's width"
        )
    name = "region" if settings.region else "picture"
    if min(width, height) < SMALLEST_SIDE:
        raise DeblurError(
            f"the {name} ({width}x{height}) is too small to estimate a blur from:"
            f" it needs {SMALLEST_SIDE} pixels a side"
        )
    if (settings.kernel_size or 0) >= min(width, height):
        raise DeblurError(
            f"the kernel size ({settings.kernel_size}) does not fit the {name} ({width}x{height})"
        )
    return slice(top, top + height), slice(left, left + width)


def _estimate(
    analysis: Analysis,
    settings: BlindSettings,
    nonblind: NonblindSettings,
    terms: Terms,
    progress: Progress,
) -> tuple[Blur, Tone] | None:
    """The blur and its tone, or None for a sharp picture."""
    scene = Scene(analysis, "encoded", settings.kernel_size)
    sharpness = Sharpness(scene)
    if scene.is_flat or (sharpness.width < CRISP and settings.motion != "nonuniform"):
        return None
    candidate = search(scene, settings, terms, progress)
    scenes: dict[Tone, Scene] = {}
    if nonblind.tone != "linear":
        scenes["encoded"] = scene
    if nonblind.tone != "encoded":
        scenes["linear"] = Scene(analysis, "linear", settings.kernel_size)
    tone, candidate = settle_tone(analysis, scenes, candidate, settings, terms)
    candidate = refinement(scenes[tone], candidate, settings, terms)
    poses = estimate_poses(scenes, candidate.poses(scene), tone, settings, terms, progress)
    if poses is not None:
        return poses
    guided = settings.region is not None or settings.kernel_size is not None
    verdict = judge_kernel(scenes[tone], candidate, sharpness, guided)
    if verdict == "doubtful":
        raise NoCredibleKernelError(
            "no credible blur kernel was found: try --region on a part with clear edges,"
            " --kernel-size, or --prior text for a page"
        )
    return (_centred(candidate, settings), tone) if verdict == "credible" else None


def _centred(candidate: Candidate, settings: BlindSettings) -> Array:
    return recentred(candidate.at(0).kernel, 0, settings.kernel_size)
