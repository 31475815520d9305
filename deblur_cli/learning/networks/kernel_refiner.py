"""The kernel refiner: one network finds the sharp edges, another cleans the kernel they imply.

`RefinerTask.refine_once` is the differentiable twin of that in `deblur_cli.blind.refiner`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from deblur_cli.learning.networks.blurs import (
    centroids,
    draw_kernels,
    filtered,
    frequencies,
    gradient_power,
    normalised,
    spoil,
    transfer,
)
from deblur_cli.learning.networks.camera import Camera, to_linear
from deblur_cli.learning.networks.draws import (
    chance,
    draw_scenes,
    log_uniform,
    mean,
    offsets,
    sample,
    soften,
    uniform,
)
from deblur_cli.learning.networks.layers import Head, UNet, half_precision, stacked, stem
from deblur_cli.learning.networks.rounding import keep_in_floats
from deblur_cli.learning.networks.shots import differences, frame, seen_mean, shoot
from deblur_cli.learning.networks.task import Export, TrainingTask, decibels
from deblur_cli.networks.constants import (
    CLIPPED,
    CONTRAST,
    FILL_ROUNDS,
    IMAGE_PENALTIES,
    KERNEL_PENALTIES,
    KERNEL_SIDE,
)
from deblur_cli.simulate.everyday import Sources

GRID = 256
LAG_GRID = 128
ROUNDS = 2


class EdgeFinder(nn.Module):
    """Gives the sharp picture, the gradients worth fitting, and each pixel's trustworthiness."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = stem(5, 32)
        self.unet = UNet((32, 48, 64, 96), (1, 1, 1, 1))
        self.head = Head(32, 16)

    def forward(
        self, blurred: Tensor, weak: Tensor, strong: Tensor, usable: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        extra = weak - strong
        planes = stacked(blurred * 3, strong * 3, (strong - blurred) * 8, extra * 12, usable)
        with half_precision(blurred):
            output = self.head(self.unet(self.stem(planes))).float()
        change, across, down, trust = functional.pixel_shuffle(output, 2).split(1, 1)
        latent = strong + change / 4
        gates = (torch.cat([across, down], 1) * 4).sigmoid()
        return latent, differences(latent) * gates * usable, (trust + 1).sigmoid() * usable


class KernelCleaner(nn.Module):
    """Weighs two least-squares corrections of the kernel by what kernels look like."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4, 32, 3, padding=1)
        self.unet = UNet((32, 48, 64), (1, 1, 1))
        self.head = Head(32, 4)

    def forward(self, kernel: Tensor, changes: Tensor) -> Tensor:
        peak = kernel.amax((2, 3), True)
        kernel, changes = kernel / peak, (changes / peak).clamp(-4, 4)
        planes = stacked(kernel * 2, (kernel + 1e-3).sqrt(), changes * 4)
        with half_precision(kernel):
            output = self.head(self.unet(self.stem(planes))).float()
        moved = kernel + ((output[:, :2] + 0.2) * changes).sum(1, True) + output[:, 2:3] / 8
        kept = (output[:, 3:] * 4 + moved * 40 - 4).sigmoid()
        return normalised(moved.relu() * kept + kernel * 1e-4)


def _lags(spectra: Tensor, reach: int) -> Tensor:
    """The correlation with this spectrum, from lag -reach to reach."""
    correlation: Tensor = torch.fft.irfft2(spectra).roll((reach, reach), (2, 3))
    return correlation[..., : 2 * reach + 1, : 2 * reach + 1]


def _aligned(truth: Tensor, estimate: Tensor, shift: Tensor) -> Tensor:
    """The true spectra moved onto the estimate's: a blind kernel is defined up to a shift."""
    omega = frequencies(LAG_GRID)
    for reach in (0.3, 0.6, 1.0):
        moved = truth * torch.exp(-1j * (omega * shift).sum(1, True))
        cross = estimate * moved.conj() * torch.exp(-omega.square().sum(1, True) / reach**2)
        slope = (cross.imag * omega).sum((2, 3), True)
        shift = shift - slope / (cross.abs() * omega.square()).sum((2, 3), True).clamp(min=1e-6)
    return truth * torch.exp(-1j * (omega * shift).sum(1, True))


def kernel_errors(estimate: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The Wiener filter's error with `estimate`, over that with the truth; the spectrum's error."""
    ours = transfer(estimate, LAG_GRID)
    shift = centroids(estimate.detach()) - centroids(truth)
    true = _aligned(transfer(truth, LAG_GRID), ours.detach(), shift)
    signal = 1 / (gradient_power(LAG_GRID) + 0.01)
    noise = 0.008

    def wiener_error(spectra: Tensor) -> Tensor:
        gain = spectra.conj() / (spectra.real**2 + spectra.imag**2 + noise / signal)
        return mean(signal * _squared(1 - gain * true) + noise * _squared(gain))

    spectral_error = mean(_squared(ours - true) * signal.sqrt()) / mean(
        _squared(true) * signal.sqrt()
    )
    return wiener_error(ours) / wiener_error(true), spectral_error


def _squared(spectra: Tensor) -> Tensor:
    return spectra.real**2 + spectra.imag**2


def view_of(blurred: Tensor, seen: Tensor, clipped: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The level, the gain and the usable pixels of the engine's `View`."""
    level = seen_mean(blurred, seen)
    gain = CONTRAST / (seen_mean((blurred - level).square(), seen).sqrt() + 0.01)
    return level, gain, seen * (1 - clipped / 2)


class RefinerTask(TrainingTask):
    def __init__(self) -> None:
        super().__init__()
        self.camera = Camera()
        self.edges, self.cleaner = EdgeFinder(), KernelCleaner()
        keep_in_floats(self)  # a trail may be a hundredth of the kernel's peak

    def prepare(self, sources: Sources, batch: int, steps: int, seed: int) -> None:
        super().prepare(sources, batch, steps, seed)
        # Cases outlive a step, so that the refiner learns from its own later estimates.
        self.cases = self._draw(batch * 8)

    def refine_once(
        self, blurred: Tensor, seen: Tensor, usable: Tensor, kernel: Tensor
    ) -> tuple[Tensor, Tensor]:
        size, side = blurred.shape[-1], kernel.shape[-1]
        spectra = transfer(kernel, size)
        weak, strong = (
            spectra.conj() / (_squared(spectra) + penalty * gradient_power(size))
            for penalty in IMAGE_PENALTIES
        )
        filled = blurred
        with torch.no_grad():
            for _ in range(FILL_ROUNDS):
                filled = torch.lerp(filtered(filled, strong * spectra), blurred, seen)
        deconvolved = filtered(filled, weak), filtered(filled, strong)
        latent, edges, trust = self.edges(filled, *deconvolved, usable)
        residual = differences(filled - filtered(latent, spectra)) * trust
        edge_spectra = torch.fft.rfft2(edges)
        cross = _lags((edge_spectra.conj() * torch.fft.rfft2(residual)).sum(1, True), side)
        auto = _lags(_squared(edge_spectra).sum(1, True) + 0j, side // 2)
        energy = edges.square().sum((1, 2, 3), True) + 1e-6
        # A triangular taper keeps the spectrum of the autocorrelation positive.
        taper = (1 - offsets(side).abs() / (side // 2 + 1)).prod(1, True)
        normal = transfer(auto * taper, 2 * side + 2).abs()
        fade = (2 - offsets(2 * side + 1).abs() * (2 / side)).clamp(0, 1).prod(1, True)
        right_side = transfer(cross * fade, 2 * side + 2)
        changes = [_lags(right_side / (normal + p * energy), side // 2) for p in KERNEL_PENALTIES]
        padded = (
            functional.pad(planes, (0, 1, 0, 1)) for planes in (kernel, torch.cat(changes, 1))
        )
        return normalised(self.cleaner(*padded)[..., :-1, :-1]), latent

    def _draw(self, count: int) -> dict[str, Tensor]:
        extent = uniform(count, 9, 44).where(chance(count, 0.55), log_uniform(count, 2, 30))
        truth = draw_kernels(extent, KERNEL_SIDE)
        shots = shoot(self.camera, draw_scenes(self.scenes, count, GRID), truth, 0.5)
        # Sometimes the tone is not known yet, and linear blur is seen in encoded values.
        as_light = shots.linear & chance(count, 0.6)
        sharp, blurred = (
            to_linear(picture).where(as_light, picture).mean(1, True)
            for picture in (shots.sharp, shots.blurred)
        )
        blurred, seen = frame(blurred, extent / 2 + uniform(count, 2, 8))
        level, gain, usable = view_of(blurred, seen, shots.blurred[:, 1:2] > CLIPPED)
        gain = gain * log_uniform(count, 0.7, 1.4)
        coarse = spoil(soften(truth, uniform(count, 0, 1.2)), log_uniform(count, 0.4, 2))
        blob = normalised(torch.exp(-offsets(KERNEL_SIDE).square().sum(1, True) / 2))
        cold = uniform(count, 0, 1) < (4 / extent).clamp(max=0.8) ** 2
        return {
            "sharp": (sharp - level) * gain,
            "blurred": (blurred - level) * gain,
            "seen": seen,
            "usable": usable,
            "truth": truth,
            "kernel": blob.where(cold, coarse),
        }

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        chosen = torch.rand(self.batch * 8).argsort()[: self.batch]
        case = {name: values[chosen] for name, values in self.cases.items()}
        kernel, loss = case["kernel"], torch.zeros(())
        before, _ = kernel_errors(kernel, case["truth"])
        for _ in range(ROUNDS):
            shift = centroids(kernel.detach()) - centroids(case["truth"])
            kernel, latent = self.refine_once(case["blurred"], case["seen"], case["usable"], kernel)
            ratio, spectral_error = kernel_errors(kernel, case["truth"])
            sharp = sample(case["sharp"], offsets(GRID) - shift, "bicubic")
            error = seen_mean((latent - sharp).square(), case["seen"])
            drift = (centroids(kernel) - centroids(case["truth"])).square().sum(1, True)
            detail = seen_mean(differences(latent - sharp).abs(), case["seen"])
            # Logs of the excess keep hopeless cases from drowning those that can be solved.
            terms = 0.25 * ((ratio - 0.97).log() + (spectral_error + 0.003).log())
            terms = terms + 0.5 * (error + 1e-4).log() + (detail + 1e-3).log()
            loss = loss + (terms + 0.02 * (drift + 1).log()).mean()
        case["kernel"] = kernel.detach()
        fresh = self._draw(max(1, self.batch * 6 // 16))
        for name, values in self.cases.items():
            values[chosen] = torch.cat([fresh[name], case[name][len(fresh[name]) :]])
        return loss / ROUNDS, {
            "before": decibels(before),
            "after": decibels(ratio),
            "latent": decibels(error),
        }

    def exports(self) -> dict[str, Export]:
        planes = {n: torch.rand(1, 1, 32, 32) for n in ("blurred", "weak", "strong", "usable")}
        kernels = {"kernel": torch.rand(1, 1, 32, 32), "changes": torch.rand(1, 2, 32, 32)}
        return {"edges": Export(self.edges, planes), "kernel": Export(self.cleaner, kernels)}
