"""The ablation of Pan et al.: which data terms serve each stage."""

from dataclasses import replace

import numpy as np

import deblur_cli
from benchmarks.measure import print_header, print_row
from deblur_cli import metrics
from deblur_cli.blind.uniform.search import estimate_kernel
from deblur_cli.core.arrays import to_grey
from deblur_cli.core.data_terms import DEFAULT, INTENSITY_ONLY, PAN2017, Weights
from deblur_cli.files.folders import NameIndex, list_files

MARGIN = 15
TV = deblur_cli.NonblindSettings(final_prior="tv", tone="encoded")
FIXED = {
    "Intensity only": INTENSITY_ONLY,
    "Gradients only": (0, 0.5, 0.5, 0, 0, 0),
    "Equal": (1 / 6,) * 6,
}


def _psnr(image, sharp):
    return metrics.psnr(*metrics.align(image.clip(0, 1), sharp, MARGIN)[:2])


def _whole(blurred, settings, weights):
    try:
        return deblur_cli.deblur_blind(blurred, settings, weights=weights).image
    except deblur_cli.NoCredibleKernelError:
        return blurred


def ablation(blurred_folder, sharp_folder, learned, prior):
    """Each stage is varied alone, in the paper's method. Then both, in all of blind-deblur."""
    settings, index = deblur_cli.BlindSettings(prior=prior), NameIndex(sharp_folder)
    paths = [(blurred_folder / name, index.find(name)) for name in list_files(blurred_folder)]
    pairs = [[deblur_cli.read_photo(path).pixels for path in pair] for pair in paths]

    def kernels(terms):
        return [estimate_kernel(to_grey(blurred), settings, terms) for blurred, _ in pairs]

    def mean_psnr(images):
        scores = [_psnr(image, sharp) for image, (_, sharp) in zip(images, pairs, strict=True)]
        return f"{np.mean(scores):.2f}"

    def restored(found, terms):
        for (blurred, _), kernel in zip(pairs, found, strict=True):
            yield deblur_cli.deconvolve(blurred, kernel, TV, replace(DEFAULT, image=terms)).image

    rows = {name: Weights(terms, terms) for name, terms in FIXED.items()}
    rows |= {"Published": PAN2017, "Learned": learned, "Default": DEFAULT}
    best_kernels = kernels(learned.kernel)
    print_header(
        "PSNR", "In the kernel stage", "In the image stage", "In both, all of blind-deblur"
    )
    for name, weights in rows.items():
        print_row(
            name,
            mean_psnr(restored(kernels(weights.kernel), learned.image)),
            mean_psnr(restored(best_kernels, weights.image)),
            mean_psnr(_whole(blurred, settings, weights) for blurred, _ in pairs),
        )
