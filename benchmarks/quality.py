"""The experiments of Gu et al.: Table I, and the sweep of Figs. 6 and 8."""

import numpy as np

import deblur_cli
from benchmarks import baselines
from benchmarks.measure import print_header, print_row, timed
from benchmarks.scenes import PHOTOGRAPHS, photograph
from deblur_cli import metrics
from deblur_cli.core.arrays import to_colour
from deblur_cli.files.folders import list_files
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.pair.ogmm.rounds import ogmm
from deblur_cli.settings.ogmm import OgmmSettings
from deblur_cli.settings.pair import PairSettings
from deblur_cli.simulate.blur import PAPER_TYPES, change_view, regional_blur
from deblur_cli.simulate.sensor import gaussian_noise

# The paper states the noise only. The blur is a share of the longer side.
NOISE, BLUR_EXTENT, VIEW_CHANGE = 10 / 255, 0.04, 0.01
SWEEP = [
    *({"s1": s1, "s2": s2} for s1, s2 in ((3, 3), (3, 5), (3, 7), (3, 11), (5, 11), (7, 11))),
    *({"omega": omega} for omega in (0, 0.2, 0.5, 0.9)),
    *({"em_rounds": rounds} for rounds in (2, 3, 5)),
]
AS_PUBLISHED = {"keep_colour": False, "keep_sharp": False}


def _pair(method, **settings):
    chosen = PairSettings(method=method), OgmmSettings(**settings)
    return lambda blurred, noisy: deblur_cli.deblur_pair(blurred, noisy, *chosen).image


METHODS = {
    "Blurred shot": lambda blurred, noisy: blurred,
    "Denoise and warp": baselines.denoise_and_warp,
    "OGMM": _pair("ogmm", eta=0, **AS_PUBLISHED),
    "With detail layer": _pair("ogmm", **AS_PUBLISHED),
    "OGMM's defaults": _pair("ogmm"),
    "Fusion": _pair("fusion"),
}


def read_scenes(folder):
    """Lists of views: a subfolder's first two pictures, or a picture that lies in `folder`."""
    if folder is None:
        return [[photograph(name)] for name in PHOTOGRAPHS]
    scenes = {}
    for name in list_files(folder):
        scenes.setdefault(name.parent if name.parent.name else name, []).append(folder / name)
    return [[to_colour(read_photo(path).pixels) for path in paths[:2]] for paths in scenes.values()]


def _shots(views, blur_type, rng):
    """Sharp, blurred and noisy. A scene with one view gets a synthetic second one."""
    sharp, second = (*views, change_view(views[0], VIEW_CHANGE, rng))[:2]
    blurred = regional_blur(sharp, PAPER_TYPES[blur_type], BLUR_EXTENT * max(sharp.shape), rng)
    return sharp, blurred, gaussian_noise(second, NOISE, rng).clip(0, 1)


def _scores(results, cases):
    pairs = [(result.clip(0, 1), case[0]) for result, case in zip(results, cases, strict=True)]
    measures = (metrics.psnr, metrics.ssim, metrics.mse)
    psnr, ssim, mse = (np.mean([measure(*pair) for pair in pairs]) for measure in measures)
    return f"{psnr:.2f} / {ssim:.3f} / {mse * 255**2:.0f}"


def table_one(scenes, seed):
    rng = np.random.default_rng(seed)
    print_header("PSNR / SSIM / MSE", *METHODS)
    for blur_type in PAPER_TYPES:
        cases = [_shots(views, blur_type, rng) for views in scenes]
        cells = (_scores([f(*case[1:]) for case in cases], cases) for f in METHODS.values())
        print_row(blur_type, *cells)


def sweep(scenes, seed):
    """Without the detail layer and local colour, which would hide part of each setting's effect."""
    rng, types = np.random.default_rng(seed), list(PAPER_TYPES)
    cases = [_shots(views, types[i % len(types)], rng) for i, views in enumerate(scenes)]
    ogmm(*cases[0][1:], OgmmSettings())  # loads the compiled code
    print_header("s1", "s2", "omega", "EM rounds", "PSNR / SSIM / MSE", "Seconds a picture")
    for changes in SWEEP:
        s = OgmmSettings(eta=0, **AS_PUBLISHED, **changes)
        seconds, results = zip(*(timed(ogmm, *case[1:], s) for case in cases), strict=True)
        print_row(
            s.s1, s.s2, s.omega, s.em_rounds, _scores(results, cases), f"{np.mean(seconds):.2f}"
        )
