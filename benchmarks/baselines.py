"""What a user would write without deblur: python -m benchmarks.baselines NAME INPUTS... OUT

Each function imports its own libraries, so that a whole command pays only for those.
"""

import sys

import cv2
import numpy as np


def read(path):
    if str(path).endswith(".npy"):
        return np.load(path)
    return cv2.imread(str(path), cv2.IMREAD_ANYCOLOR).astype(np.float32) / 255


def as_bytes(image):
    return cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)


def denoise_and_warp(blurred, noisy):
    """Non-local means, then Farneback flow to the blurred view: Registration-1 in Gu et al."""
    clean = cv2.fastNlMeansDenoisingColored(as_bytes(noisy), h=6, hColor=8)
    greys = [cv2.cvtColor(shot, cv2.COLOR_BGR2GRAY) for shot in (as_bytes(blurred), clean)]
    flow = cv2.calcOpticalFlowFarneback(
        *greys, None, pyr_scale=0.5, levels=4, winsize=45, iterations=3, poly_n=7, poly_sigma=1.5,
        flags=0,
    )  # fmt: skip
    method = cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP
    return cv2.remap(clean, flow, None, method, borderMode=cv2.BORDER_REFLECT) / np.float32(255)


def numpy_ogmm(blurred, noisy):
    """OGMM with the tests' NumPy transcription in place of the compiled patch EM."""
    from deblur_cli.pair.ogmm.rounds import add_detail, farneback_flow
    from deblur_cli.settings.ogmm import OgmmSettings
    from tests.ogmm_oracle import patch_em

    image, settings = blurred, OgmmSettings()
    for _ in range(settings.rounds):
        image = patch_em(image, noisy, farneback_flow(image, noisy), settings)[0]
    return add_detail(image, noisy, farneback_flow(image, noisy), settings)[0]


def _each_channel(restore, image):
    planes = np.atleast_3d(image).transpose(2, 0, 1)
    return np.dstack([restore(plane) for plane in planes]).reshape(image.shape)


def richardson_lucy(blurred, kernel):
    from skimage import restoration

    return _each_channel(lambda plane: restoration.richardson_lucy(plane, kernel, 40), blurred)


def wiener(blurred, kernel):
    from skimage import restoration

    return _each_channel(lambda plane: restoration.wiener(plane, kernel, 0.03), blurred)


def skimage_metrics(result, reference):
    from skimage import metrics

    ssim = metrics.structural_similarity(
        result, reference, data_range=1, channel_axis=2, gaussian_weights=True,
        use_sample_covariance=False,
    )  # fmt: skip
    return metrics.peak_signal_noise_ratio(reference, result), ssim


if __name__ == "__main__":
    name, first, second, output = sys.argv[1:]
    result = globals()[name](read(first), read(second))
    if isinstance(result, np.ndarray):
        cv2.imwrite(output, as_bytes(result))
