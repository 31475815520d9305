"""What a camera does to light, on batches: tone curve, sensor noise, sharpening and JPEG."""

import torch
from scipy.fft import dct
from torch import Tensor, nn
from torch.nn import functional

from deblur_cli.core.srgb import TOE_END, TOE_SLOPE
from deblur_cli.learning.networks.draws import chance, log_uniform, soften, uniform

# ITU-T T.81, Annex K.
LUMA_STEPS = (
    "16 11 10 16 24 40 51 61 12 12 14 19 26 58 60 55 14 13 16 24 40 57 69 56 14 17 22 29 51 87 "
    "80 62 18 22 37 56 68 109 103 77 24 35 55 64 81 104 113 92 49 64 78 87 103 121 120 101 72 "
    "92 95 98 112 100 103 99"
)
CHROMA_CORNER = [[17, 18, 24, 47], [18, 21, 26, 66], [24, 26, 56, 99], [47, 66, 99, 99]]
RGB_TO_YCC = [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]]


def to_linear(encoded: Tensor) -> Tensor:
    curved = ((encoded.clamp(min=TOE_END) + 0.055) / 1.055) ** 2.4
    return curved + (encoded - TOE_END).clamp(max=0) / TOE_SLOPE


def to_encoded(light: Tensor) -> Tensor:
    knee = TOE_END / TOE_SLOPE
    curved = 1.055 * light.clamp(min=knee) ** (1 / 2.4) - 0.055
    return curved + (light - knee).clamp(max=0) * TOE_SLOPE


def brighten_highlights(encoded: Tensor) -> Tensor:
    """Light in which what looks white is, in most scenes, far brighter than the sensor holds."""
    count = len(encoded)
    start = uniform(count, 0.8, 0.97)
    level = torch.where(chance(count, 0.7), encoded.amin(1, True), encoded.amax(1, True))
    glow = ((level - start) / (1 - start)).clamp(0, 1)
    return to_linear(encoded) * (1 + glow * log_uniform(count, 1, 16) * chance(count, 0.7))


def grey_where(grey: Tensor, batch: Tensor) -> Tensor:
    return torch.where(grey, batch[:, 1:2], batch)


class Camera(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.steps = torch.full((3, 1, 1, 8, 8), 99.0)
        self.steps[0] = torch.tensor([float(step) for step in LUMA_STEPS.split()]).view(8, 8)
        self.steps[1:, ..., :4, :4] = torch.tensor(CHROMA_CORNER)
        self.cosines = torch.tensor(dct(torch.eye(8).tolist(), axis=0, norm="ortho")).float()
        self.to_ycc = torch.tensor(RGB_TO_YCC)
        self.to_rgb = self.to_ycc.inverse()
        self.bayer = torch.tensor([[[1.0, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]]])
        box = torch.tensor([[1.0, 2, 1], [2, 4, 2], [1, 2, 1]]) / 4
        cross = torch.tensor([[0.0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
        self.demosaic = torch.stack([box, cross, box])[:, None]

    def grain(self, like: Tensor) -> Tensor:
        """Noise of about unit strength: white, demosaiced, or smeared further."""
        count, _, size, _ = like.shape
        white = torch.randn_like(like)
        mosaic = white * self.bayer.repeat(1, size // 2, size // 2)
        demosaiced = functional.conv2d(mosaic, self.demosaic, padding=1, groups=3)
        noise = torch.where(chance(count, 0.75), demosaiced, white)
        luma = noise.mean(1, keepdim=True)
        luma_blur = uniform(count, 0.3, 0.9) * chance(count, 0.3)
        chroma_blur = log_uniform(count, 0.5, 3) * chance(count, 0.35)
        luma_gain = 1 + luma_blur * uniform(count, 0, 2)
        chroma_gain = 1 + chroma_blur * uniform(count, -0.3, 1.5)
        chroma = soften(noise - luma, chroma_blur) * chroma_gain
        return soften(luma, luma_blur) * luma_gain + chroma

    def expose(self, light: Tensor, electrons: Tensor) -> Tensor:
        """Encoded values from a sensor that holds `electrons` at white."""
        read_noise = log_uniform(len(light), 0.7, 4)
        spread = (light.clamp(min=0) * electrons + read_noise**2).sqrt() / electrons
        return to_encoded((light + spread * self.grain(light)).clamp(0, 1))

    def store(self, encoded: Tensor, jpeg_share: float) -> Tensor:
        """Eight bits, and for a share of the samples JPEG, mostly of high quality."""
        count = len(encoded)
        encoded = encoded.clamp(0, 1)
        coarseness = log_uniform(count, 0.06, 0.25).where(
            chance(count, 0.7), log_uniform(count, 0.25, 0.9)
        )
        steps = (self.steps * coarseness[..., None, None]).round().clamp(min=1) / 255
        ycc = torch.einsum("ij,njhw->nihw", self.to_ycc, encoded)
        luma = self._quantise(ycc[:, :1], steps[:, :1])
        halved = self._quantise(functional.avg_pool2d(ycc[:, 1:], 2), steps[:, 1:])
        chroma = functional.interpolate(halved, scale_factor=2, mode="bilinear")
        chroma = chroma.where(chance(count, 0.8), self._quantise(ycc[:, 1:], steps[:, 1:]))
        jpeg = torch.einsum("ij,njhw->nihw", self.to_rgb, torch.cat([luma, chroma], 1))
        return (jpeg.where(chance(count, jpeg_share), encoded).clamp(0, 1) * 255).round() / 255

    def _quantise(self, planes: Tensor, steps: Tensor) -> Tensor:
        count, channels, size, _ = planes.shape
        blocks = planes.reshape(count, channels, size // 8, 8, size // 8, 8)
        spectra = torch.einsum("ui,ncyixj,vj->ncyxuv", self.cosines, blocks, self.cosines)
        spectra = (spectra / steps).round() * steps
        blocks = torch.einsum("ui,ncyxuv,vj->ncyixj", self.cosines, spectra, self.cosines)
        return blocks.reshape(planes.shape)
