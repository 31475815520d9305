"""The noise that matters to deconvolution: whatever the blur cannot have let through."""

import numpy as np

from deblur_cli.analysis.picture import Analysis
from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import Blur, blur_reach, kernels_across
from deblur_cli.core.fourier import fast_size, fft, frequencies, ifft, kernel_spectrum, power

# Even exact data are rounded, and exact kernels are sampled.
LEAST_NOISE = 5e-4
# The most that JPEG, demosaicing and kernel error are believed to add to the white noise.
MOST_EXCESS = 6.0
SPECTRAL_SLOPES = (2.0, 2.75, 3.5)
NOISE_TO_SIGNAL = np.geomspace(1e-6, 10, 36, dtype=np.float32)[:, None]
MOST_FREQUENCIES = 3000
PROBES = 5
PROBE_SIDE = 160


def effective_noise(analysis: Analysis, blur: Blur) -> float:
    """Deviation of the white noise that would do as much harm as noise and kernel error do.

    Cameras and JPEG remove the finest noise, and a wrong kernel adds none, so the finest detail
    says too little. Both show at the middle frequencies that the kernel should have erased.
    """
    white, plane = max(analysis.white_noise, LEAST_NOISE), analysis.green
    if min(plane.shape) < 32:
        return white
    side = max(PROBE_SIDE, 6 * max(blur_reach(blur)))
    windows = analysis.crops.windows(plane.shape, side, min(PROBES, max(1, plane.size // side**2)))
    fits = [_spectral_floor(plane[w], kernels_across(blur, w)) for w in windows]
    floor, erased = np.median(fits, axis=0)
    # Under a mild blur, fine texture cannot be told from a noise floor.
    return float(np.clip(floor, white, white * (1 + MOST_EXCESS * erased**4)))


def _spectral_floor(crop: Array, kernels: Array) -> tuple[float, float]:
    """Fit |K|^2 * power law + floor^2 by Whittle's likelihood. Also the share that K erases."""
    height, width = crop.shape
    shape = fast_size(max(height, kernels.shape[1])), fast_size(max(width, kernels.shape[2]))
    taper = np.outer(np.hanning(height), np.hanning(width))
    taper /= np.linalg.norm(taper)
    seen = power(kernel_spectrum((crop - crop.mean()) * taper, shape))
    # The taper smears the kernel's zeros, so the model's are smeared alike.
    smear = ifft(power(kernel_spectrum(taper, shape)))
    passed = np.mean([power(kernel_spectrum(kernel, shape)) for kernel in kernels], axis=0)
    passed = np.sqrt(power(fft(ifft(passed) * smear)))

    radius = np.hypot(*frequencies(shape)).ravel()
    highest = np.clip(10 / max(kernels.shape[1:]), 0.1, 0.3)
    band = np.flatnonzero((radius > highest / 8) & (radius < highest))
    band = band[:: len(band) // MOST_FREQUENCIES + 1]
    seen, passed, radius = seen.ravel()[band] + 1e-12, passed.ravel()[band], radius[band]

    fits: list[tuple[float, float]] = []
    for slope in SPECTRAL_SLOPES:
        model = passed * (radius / np.float32(highest / 3)) ** -slope + NOISE_TO_SIGNAL
        scale = np.mean(seen / model, axis=1)
        cost = np.log(scale) + np.log(model).mean(axis=1)
        fits += zip(cost, np.sqrt(scale * NOISE_TO_SIGNAL[:, 0]), strict=True)
    return float(min(fits)[1]), 1 - float(passed.mean())
