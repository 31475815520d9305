"""Every command, method, prior and baseline, as a command line and as a Python call.

`python -m benchmarks.cases NAME FOLDER` times the call, and prints its seconds.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

import deblur_cli
from benchmarks import baselines
from benchmarks.measure import OUTPUT, run, timed
from deblur_cli import metrics
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.settings.blind import BlindSettings, PriorName
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.settings.pair import PairSettings
from deblur_cli.settings.synth import SynthSettings
from deblur_cli.simulate.shots import synthesise

WARM_UP_SIDE = 256
PAIR, KNOWN, SCORED = ("blurred", "noisy"), ("blurred", "kernels"), ("blurred", "sharp")


@dataclass(frozen=True)
class Case:
    """`words` is a deblur command and its options; a baseline has none."""

    words: str
    trees: tuple[str, ...]
    call: Callable | None
    blur: str = "shake"
    max_megapixels: float = 1000
    burst: int = 0

    @property
    def routes(self):
        if not self.call:
            return ("folder",)
        return ("file", "folder", "api") if self.words else ("file", "api")

    def files(self, folder):
        listed = [sorted((folder / tree).iterdir()) for tree in self.trees]
        return listed[0] if self.burst else [paths[0] for paths in listed]

    def run(self, folder, route="file", *options, program=None):
        """The usage of the whole command on the first file of `folder`, or on all of them.

        `program` is the `deblur` of another installation.
        """
        inputs = self.files(folder) if route == "file" else [folder / tree for tree in self.trees]
        if not self.words:
            return run("benchmarks.baselines", self.call.__name__, *inputs, OUTPUT / "0.jpg")
        output = {
            "eval": [],
            "inspect": [],
            "synth": ["-o", OUTPUT, "--format", "jpeg"],
            "learn-weights": ["-o", OUTPUT / "weights.yaml"],
        }.get(self.words.split()[0], ["-o", OUTPUT])
        return run("deblur_cli", *self.words.split(), *inputs, *output, *options, program=program)

    def arrays(self, folder):
        paths = self.files(folder)
        return [np.load(p) if p.suffix == ".npy" else read_photo(p).pixels for p in paths]


def _pair(method):
    def call(blurred, noisy):
        return deblur_cli.deblur_pair(blurred, noisy, PairSettings(method=method))

    return Case(f"pair-deblur --method {method}", PAIR, call)


def _blind(blur="shake", final_prior="learned", **settings):
    def call(blurred):
        restoring = NonblindSettings(final_prior=final_prior)
        return deblur_cli.deblur_blind(blurred, BlindSettings(**settings), restoring)

    flags = "".join(f" --{key} {value}" for key, value in settings.items())
    return Case(f"blind-deblur --final-prior {final_prior}{flags}", ("blurred",), call, blur)


def _forced(blurred):
    return deblur_cli.deblur_blind(blurred, BlindSettings(force=True))


def _nonblind(final_prior):
    def call(blurred, kernel):
        return deblur_cli.deconvolve(blurred, kernel, NonblindSettings(final_prior=final_prior))

    return Case(f"nonblind --final-prior {final_prior}", KNOWN, call)


def _synth(sharp):
    return synthesise(sharp, SynthSettings(), np.random.default_rng(0))


CASES = {
    "pair-fusion": _pair("fusion"),
    "pair-ogmm": _pair("ogmm"),
    "pair-opencv": Case("", PAIR, baselines.denoise_and_warp),
    "pair-numpy-ogmm": Case("", PAIR, baselines.numpy_ogmm, max_megapixels=0.5),
    **{f"blind-{prior}": _blind(prior=prior) for prior in get_args(PriorName)},
    "blind-tv": _blind(final_prior="tv"),
    "blind-nonuniform": _blind("roll", motion="nonuniform"),
    "blind-uniform": _blind(motion="uniform"),
    "blind-local": _blind(motion="local"),
    "blind-force": Case("blind-deblur --force", ("blurred",), _forced),
    "burst": Case(
        "burst-deblur", ("burst",), lambda *shots: deblur_cli.deblur_burst(shots), burst=4
    ),
    "inspect": Case("inspect", ("blurred",), deblur_cli.inspect_picture),
    "nonblind-learned": _nonblind("learned"),
    "nonblind-tv": _nonblind("tv"),
    "nonblind-skimage-rl": Case("", KNOWN, baselines.richardson_lucy),
    "nonblind-skimage-wiener": Case("", KNOWN, baselines.wiener),
    "eval": Case("eval", SCORED, lambda a, b: (metrics.psnr(a, b), metrics.ssim(a, b))),
    "eval-align": Case(
        "eval --align", SCORED, lambda a, b: metrics.ssim(*metrics.align(a, b, 20)[:2])
    ),
    "eval-skimage": Case("", SCORED, baselines.skimage_metrics),
    "synth": Case("synth", ("sharp",), _synth),
    "learn-weights": Case("learn-weights", ("sharp",), None),
}

if __name__ == "__main__":
    case = CASES[sys.argv[1]]
    arrays = case.arrays(Path(sys.argv[2]))
    case.call(*(array[:WARM_UP_SIDE, :WARM_UP_SIDE].copy() for array in arrays))
    print(timed(case.call, *arrays)[0])
