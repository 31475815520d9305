"""The project's limits on time and memory, each measured once. They assume two free cores."""

from dataclasses import dataclass
from functools import cache, partial

import cv2
import numpy as np
from skimage.restoration import richardson_lucy

import deblur_cli
from benchmarks import baselines
from benchmarks.cases import CASES
from benchmarks.measure import (
    OUTPUT,
    CommandError,
    print_header,
    print_row,
    run,
    timed,
    warm_seconds,
)
from benchmarks.scenes import Inputs
from deblur_cli.blind.uniform.search import final_fit
from deblur_cli.core.data_terms import INTENSITY_ONLY, PAN2017, Weights
from deblur_cli.pair.ogmm.patches import patch_em
from deblur_cli.pair.ogmm.rounds import farneback_flow
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.settings.ogmm import OgmmSettings
from deblur_cli.simulate.emission import detect, filaments, moffat, stars
from tests import ogmm_oracle

SMALL, VGA = Inputs(255, 255, grey=True), Inputs(640, 480)
GREY_800, GREY_3MP = Inputs(800, 800, grey=True), Inputs(2000, 1500, grey=True)
COLOUR_12MP, COLOUR_24MP = Inputs(4000, 3000), Inputs(6000, 4000, count=2)
# Two timings of the same work differ by about this much.
JITTER = 1.05


@dataclass(frozen=True)
class Reading:
    what: str
    value: float
    limit: float
    unit: str
    at_least: bool = False

    @property
    def is_met(self):
        return self.value >= self.limit if self.at_least else self.value <= self.limit


@cache
def _warm_up(name):
    CASES[name].run(VGA.folder())


def _command(name, inputs, route="file", *options):
    _warm_up(name)
    return CASES[name].run(inputs.folder(), route, *options)


def whole_command(name, inputs, seconds=None, gigabytes=None):
    usage = _command(name, inputs)
    what = f"{name}, {inputs.width}x{inputs.height} {'grey' if inputs.grey else 'colour'}"
    if seconds:
        yield Reading(what, usage.seconds, seconds, "s")
    if gigabytes:
        yield Reading(what, usage.gigabytes, gigabytes, "GB")


def pair_command(name, seconds, times):
    ours, theirs = (_command(case, VGA).seconds for case in (name, "pair-opencv"))
    yield Reading(f"{name}, 640x480 colour", ours, seconds, "s")
    yield Reading("the same, over denoise-and-warp", ours / theirs, times, "x")


def in_process(name, seconds):
    taken = warm_seconds(CASES[name].call, *CASES[name].arrays(SMALL.folder()))
    yield Reading(f"{name}, 255x255 grey, in one process", taken, seconds, "s")


def _on_threads(count, function, *args, repeats=5):
    budget = cv2.getNumThreads()
    cv2.setNumThreads(count)
    try:
        return warm_seconds(function, *args, repeats=repeats)
    finally:
        cv2.setNumThreads(budget)


def patch_em_speed():
    shots = CASES["pair-ogmm"].arrays(VGA.folder())
    problem = (*shots, farneback_flow(*shots), OgmmSettings())
    difference = np.abs(patch_em(*problem)[0] - ogmm_oracle.patch_em(*problem)[0]).max()
    yield Reading("patch EM, largest difference from NumPy", 255 * difference, 0.1, "levels")
    ratio = _on_threads(1, ogmm_oracle.patch_em, *problem, repeats=1) / _on_threads(
        1, patch_em, *problem
    )
    yield Reading("patch EM on one core, speed over NumPy", ratio, 20, "x", at_least=True)

    shots = CASES["pair-ogmm"].arrays(Inputs(2000, 1500, count=2).folder())
    problem = (*shots, farneback_flow(*shots), OgmmSettings())
    ratio = _on_threads(1, patch_em, *problem) / _on_threads(2, patch_em, *problem)
    yield Reading("patch EM at 3 MP, two workers over one", ratio, 1.7, "x", at_least=True)


def six_terms():
    """One round at the true kernel: a whole search takes another path with other weights."""
    blurred, kernel = CASES["nonblind-tv"].arrays(GREY_800.folder())
    tv = NonblindSettings(final_prior="tv")
    calls = {
        "a blind round": lambda w: final_fit(blurred, kernel, BlindSettings())(w.kernel),
        "nonblind": lambda w: deblur_cli.deconvolve(blurred, kernel, tv, w),
    }
    single = Weights(kernel=(0, 1, 0, 0, 0, 0), image=INTENSITY_ONLY)
    for name, call in calls.items():
        six, one = (warm_seconds(call, weights) for weights in (PAN2017, single))
        yield Reading(f"{name}, time of six data terms over one", six / one, JITTER, "x")


def against_richardson_lucy():
    arrays = CASES["nonblind-tv"].arrays(GREY_800.folder())
    ours, theirs = (
        warm_seconds(f, *arrays) for f in (CASES["nonblind-tv"].call, baselines.richardson_lucy)
    )
    yield Reading("nonblind-tv, time over 40 Richardson-Lucy steps", ours / theirs, 1, "x")


def local_field(inputs):
    local, uniform = (_command(name, inputs) for name in ("blind-local", "blind-uniform"))
    size = f"{inputs.width}x{inputs.height} colour"
    yield Reading(f"blind-uniform, {size}", uniform.seconds, np.inf, "s")
    yield Reading("blind-local, time over that", local.seconds / uniform.seconds, 2, "x")
    yield Reading("blind-local", local.gigabytes, 3, "GB")


def burst(inputs):
    shots = sorted((inputs.folder() / "burst").iterdir())
    ours = run("deblur_cli", "burst-deblur", *shots, "-o", OUTPUT)
    what = f"burst-deblur, {len(shots)} shots of {inputs.width}x{inputs.height}"
    yield Reading(what, ours.seconds, np.inf, "s")
    yield Reading("the same", ours.gigabytes, 4, "GB")
    if len(shots) == 6:
        one = run("deblur_cli", "blind-deblur", shots[0], "-o", OUTPUT)
        yield Reading("time over blind-deblur of the first", ours.seconds / one.seconds, 3, "x")


def poisson(draw, brightest):
    """Beside Richardson-Lucy stopped by the truth, at up to 200 steps, and timed for only those."""
    rng, kernel, inner = np.random.default_rng(7), moffat(3.5), np.s_[30:-30, 30:-30]
    scene = draw(rng, (512, 512), brightest) + 50
    shot = detect(rng, scene, kernel).clip(0)

    def error(image):
        return 20 * np.log10(np.std((image - scene)[inner]))

    seconds, ours = timed(deblur_cli.deconvolve, shot, kernel)
    rounds = (1, 2, 4, 8, 15, 25, 40, 60, 90, 130, 200)
    tries = [timed(partial(richardson_lucy, clip=False), shot, kernel, n) for n in rounds]
    their_seconds, theirs = min(tries, key=lambda each: error(each[1]))
    what = f"Poisson prior on {draw.__name__}"
    yield Reading(
        f"{what}, lead over Richardson-Lucy", error(theirs) - error(ours.image), 0, "dB", True
    )
    yield Reading("the same, time over its", seconds / their_seconds, 1, "x")


def inspection():
    pictures = Inputs(1224, 816, count=20)
    seconds = _command("inspect", pictures, "folder").seconds / pictures.count
    yield Reading("inspect, a picture of 1 MP in a folder", seconds, 0.2, "s")
    (picture,) = CASES["inspect"].arrays(COLOUR_24MP.folder())
    yield Reading("inspect, 24 MP once decoded", timed(CASES["inspect"].call, picture)[0], 1, "s")


def learning():
    usage = CASES["learn-weights"].run(Inputs(481, 321, count=200).folder(), "folder")
    yield Reading("learn-weights, both stages, 200 pictures", usage.seconds, 15 * 60, "s")
    yield Reading("the same", usage.gigabytes, 2, "GB")


def batch():
    pictures = Inputs(400, 300, count=50)
    one, two = (_command("blind-gradient", pictures, "folder", "-j", jobs) for jobs in (1, 2))
    yield Reading(
        "50 small pictures, two cores over one", one.seconds / two.seconds, 1.7, "x", True
    )
    yield Reading("cores that --jobs 1 uses", one.cpu_seconds / one.seconds, JITTER, "cores")


def help_time():
    yield Reading("deblur --help", run("deblur_cli", "--help").seconds, 0.2, "s")


TARGETS = {
    "help": help_time,
    "ogmm-em": patch_em_speed,
    "ogmm-vga": partial(pair_command, "pair-ogmm", 3, 5),
    "fusion-vga": partial(pair_command, "pair-fusion", 2.4, 4),
    "blind-small": partial(in_process, "blind-gradient", 0.5),
    "blind-800": partial(whole_command, "blind-gradient", GREY_800, 2.8),
    "blind-3mp": partial(whole_command, "blind-gradient", GREY_3MP, 8),
    "blind-roll": partial(whole_command, "blind-nonuniform", Inputs(800, 800, blur="roll"), 12),
    "local-1mp": partial(local_field, Inputs(1224, 816)),
    "local-24mp": partial(local_field, COLOUR_24MP),
    "burst-vga": partial(burst, Inputs(640, 480, blur="roll", burst=6)),
    "burst-3mp": partial(burst, Inputs(2000, 1500, blur="roll", burst=6)),
    "burst-24mp": partial(burst, Inputs(6000, 4000, burst=10)),
    "poisson-stars": partial(poisson, stars, 3e5),
    "poisson-filaments": partial(poisson, filaments, 600),
    "inspect": inspection,
    "six-terms": six_terms,
    "nonblind-tv": against_richardson_lucy,
    "nonblind-small": partial(in_process, "nonblind-learned", 0.25),
    "batch": batch,
    "fusion-12mp": partial(whole_command, "pair-fusion", COLOUR_12MP, 45),
    "nonblind-12mp": partial(whole_command, "nonblind-learned", COLOUR_12MP, 22),
    "nonblind-24mp": partial(whole_command, "nonblind-learned", COLOUR_24MP, 45, 3),
    "blind-24mp": partial(whole_command, "blind-gradient", COLOUR_24MP, 60, 3),
    "fusion-24mp": partial(whole_command, "pair-fusion", COLOUR_24MP, 90, 3),
    **{
        f"{name.removeprefix('pair-')}-24mp": partial(whole_command, name, COLOUR_24MP, gigabytes=3)
        for name in ("pair-ogmm", "eval-align", "synth")
    },
    "learn-weights": learning,
}


def targets(names):
    """Prints each reading beside its limit. Returns whether all were met."""
    print_header("Target", "What", "Measured", "Limit", "Verdict")
    all_met = True
    for name in names:
        try:
            for r in TARGETS[name]():
                limit = f"{'>=' if r.at_least else '<='} {r.limit:g}"
                verdict = "met" if r.is_met else "MISSED"
                print_row(name, r.what, f"{r.value:.3g} {r.unit}", limit, verdict)
                all_met &= r.is_met
        except (CommandError, deblur_cli.errors.DeblurError) as error:
            print_row(name, error, "", "", "FAILED")
            all_met = False
    return all_met
