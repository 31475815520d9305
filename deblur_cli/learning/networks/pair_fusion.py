"""The pair networks: one aligns a noisy shot with a blurred one, the other fuses them."""

import math
from collections import deque
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from deblur_cli.learning.networks.camera import Camera, grey_where, to_encoded, to_linear
from deblur_cli.learning.networks.draws import (
    chance,
    log_uniform,
    mean,
    normal,
    offsets,
    sample,
    smooth_field,
    soften,
    uniform,
)
from deblur_cli.learning.networks.layers import (
    Head,
    UNet,
    doubled,
    half_precision,
    local_mean,
    stacked,
    stem,
)
from deblur_cli.learning.networks.pair_scenes import SIZE, mismatch_tones, render_pairs
from deblur_cli.learning.networks.task import Export, TrainingTask, decibels
from deblur_cli.networks.constants import (
    BRIGHTEST,
    COARSE_REDUCTIONS,
    FINE_REDUCTIONS,
    FIRST_LOG_UNCERTAINTY,
)
from deblur_cli.simulate.everyday import Sources

SEARCH = 2
REDUCTIONS = COARSE_REDUCTIONS + FINE_REDUCTIONS
# Rendering a pair costs more than training on it, so each is used about this often.
REUSES = 8
# Pairs of 1.4 MB each.
POOL_SIZE = 256


class Aligner(nn.Module):
    """Corrects a flow, given the guide warped by it, and gives the log of its expected error."""

    def __init__(self) -> None:
        super().__init__()
        self.describe = nn.Sequential(
            stem(3, 16), nn.ReLU(), stem(16, 32), nn.ReLU(), nn.Conv2d(32, 32, 3, padding=1)
        )
        self.matches = nn.Conv2d((2 * SEARCH + 1) ** 2, 64, 1)
        self.stem = stem(12, 32)
        self.left, self.right = (nn.Conv2d(6, 16, 6, 2, 2) for _ in range(2))
        self.products = nn.Conv2d(16, 32, 1)
        self.unet = UNet((32, 64, 96, 128), (1, 1, 1, 3), joins=1)
        self.head = Head(32, 3)

    def correlate(self, blurred: Tensor, guide: Tensor) -> Tensor:
        ours, theirs = (self.describe(picture).float() for picture in (blurred, guide))
        ours, theirs = (f / (f.square().sum(1, True) + 1e-3).sqrt() for f in (ours, theirs))
        theirs = functional.pad(theirs, (SEARCH,) * 4)
        spans = [slice(start, start - 2 * SEARCH or None) for start in range(2 * SEARCH + 1)]
        scores = torch.cat(
            [(ours * theirs[..., rows, cols]).sum(1, True) for rows in spans for cols in spans], 1
        )
        return (scores - scores.mean(1, True)) * 4

    def forward(
        self, blurred: Tensor, guide: Tensor, valid: Tensor, flow: Tensor, log_uncertainty: Tensor
    ) -> tuple[Tensor, Tensor]:
        guide = blurred + (guide.clamp(max=1.2) - blurred) * valid
        level = local_mean(blurred, 8)
        ours, theirs = stacked((blurred - level) * 6), stacked((guide - level) * 6)
        bumps = ((flow - local_mean(flow, 16)) / 2).clamp(-4, 4)
        planes = stacked(
            ours, theirs, valid, bumps, log_uncertainty / 2, blurred.amax(1, True), level[:, 1:2]
        )
        both = stacked(ours, theirs)
        with half_precision(blurred):
            # Products of a difference and a gradient are what sub-pixel alignment is made of.
            products = self.products((self.left(both) * self.right(both)).tanh())
            matches = self.matches(self.correlate(ours, theirs))
            output = self.head(self.unet(self.stem(planes) + products, matches)).float()
        output = doubled(output)
        return flow + output[:, :2] * 2, output[:, 2:].clamp(-4, 4)


class Fuser(nn.Module):
    """Gives the sharp picture, and the confidence that the guide shows the same thing."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = stem(8, 48)
        self.unet = UNet((48, 80, 112, 128), (2, 2, 1, 2))
        self.head = Head(48, 16)

    def forward(
        self, blurred: Tensor, guide: Tensor, valid: Tensor, log_uncertainty: Tensor
    ) -> tuple[Tensor, Tensor]:
        gap = (guide - blurred) * valid
        with half_precision(blurred):
            planes = stacked(blurred * 4 - 2, gap * 6, valid, log_uncertainty / 2)
            output = self.head(self.unet(self.stem(planes))).float()
        share, confidence = doubled(output[:, 12:14]).sigmoid().split(1, 1)
        change = functional.pixel_shuffle(output[:, :12] / 4, 2)
        return blurred + share * confidence * gap + change, confidence * valid


class FusionTask(TrainingTask):
    def __init__(self) -> None:
        super().__init__()
        self.camera = Camera()
        self.aligner, self.fuser = Aligner(), Fuser()

    def prepare(self, sources: Sources, batch: int, steps: int, seed: int) -> None:
        super().prepare(sources, batch, steps, seed)
        self.pool: deque[Tensor] = deque(maxlen=POOL_SIZE)
        self._render(2 * batch)

    def _render(self, count: int) -> None:
        self.pool.extend(render_pairs(self.scenes, self.masks, 1)[0].half() for _ in range(count))

    def _draw(self) -> tuple[Tensor, Tensor]:
        """Views from the pool and their flow, mirrored, transposed and recoloured."""
        count = self.batch
        self._render(int(chance(count, 1 / REUSES).sum()))
        chosen = torch.randint(len(self.pool), (count,)).tolist()
        drawn = torch.stack([self.pool[index] for index in chosen]).float()
        views, flow = drawn[:, :9], drawn[:, 9:]
        turn, swap = chance(count, 0.5), chance(count, 0.5)
        views, flow = views.flip(2, 3).where(turn, views), (-flow.flip(2, 3)).where(turn, flow)
        views, flow = views.mT.where(swap, views), flow.mT.flip(1).where(swap, flow)
        order = torch.rand(count, 3).argsort(1)
        order = torch.cat([order, order + 3, order + 6], 1)
        return views[torch.arange(count)[:, None], order], flow

    def _photograph(self, long: Tensor, short: Tensor) -> tuple[Tensor, Tensor]:
        """The blurred shot, and the short one after exposure matching."""
        count, camera = self.batch, self.camera
        sensed = camera.expose(to_linear(long), log_uniform(count, 2000, 1e5))
        blurred = camera.store(sensed.where(chance(count, 0.75), long), 0.55)
        gain = 2 ** -uniform(count, 1, 6) * normal(count, 0.12, 3).exp()
        electrons = log_uniform(count, 100, 1000).where(
            chance(count, 0.5), log_uniform(count, 12, 4000)
        )
        short = soften(short, uniform(count, 0.3, 0.8) * chance(count, 0.15))
        dark = camera.expose(to_linear(short) * gain, electrons / gain.mean(1, True))
        # Many cameras crush the shadows.
        toe = uniform(count, 0, 0.04) * chance(count, 0.2)
        dark = camera.store((dark - toe).clamp(min=0), 0.7)
        light = to_linear(dark + toe * (dark > 0)) / gain
        # Noise clipped at black lifts the shadows, and exposure matching pulls them back down.
        lift = mean(light - to_linear(short)).clamp(0, 0.1) * uniform(count, -1, 3).relu()
        brightened = to_encoded((light - lift) / (1 - lift))
        plain = short + torch.randn_like(short) * log_uniform(count, 0.012, 0.1)
        guide = brightened.where(chance(count, 0.7), camera.store(plain, 0.1))
        return blurred, mismatch_tones(guide).clamp(0, BRIGHTEST)

    def align(self, blurred: Tensor, source: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Each pass's reduction, flow and log uncertainty: the twin of `pair.fusion.flow.align`.

        `source` is the guide, with a fourth channel that is 1 where it has pixels.
        """
        size = blurred.shape[-1]
        flow = torch.zeros(len(blurred), 2, size // REDUCTIONS[0], size // REDUCTIONS[0])
        log_uncertainty = torch.full_like(flow[:, :1], FIRST_LOG_UNCERTAINTY)
        for reduction in REDUCTIONS:
            flow, log_uncertainty = flow.detach(), log_uncertainty.detach()
            if flow.shape[-1] < size // reduction:
                flow, log_uncertainty = doubled(flow) * 2, doubled(log_uncertainty) + math.log(2)
            ours, theirs = (functional.avg_pool2d(shot, reduction) for shot in (blurred, source))
            flow, log_uncertainty = self.aligner(ours, *warp(theirs, flow), flow, log_uncertainty)
            yield reduction, flow, log_uncertainty

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        count = self.batch
        views, truth = self._draw()
        sharp, long, short = views.split(3, 1)
        grey = chance(count, 0.08)
        blurred, guide, sharp, short = (
            grey_where(grey, picture)
            for picture in (*self._photograph(long, short), sharp.clamp(0, 1), short.clamp(0, 1))
        )
        # After a large turn, part of the scene lies outside the short shot.
        heading = uniform(count, 0, 2 * torch.pi)
        depth = (offsets(SIZE) * torch.cat([heading.cos(), heading.sin()], 1)).sum(1, True)
        covered = (depth < uniform(count, 0, 130).where(chance(count, 0.2), SIZE)).float()
        source = torch.cat([guide, covered], 1)
        weight = 0.1 + 0.9 * warp(source, truth)[1]

        loss = torch.zeros(())
        for reduction, flow, log_uncertainty in self.align(blurred, source):
            goal, counts = (
                functional.avg_pool2d(p, reduction) for p in (truth / reduction, weight)
            )
            error = ((flow - goal).square().sum(1, True) + 1e-3).sqrt()
            calibration = error.detach() * (-log_uncertainty).exp() + log_uncertainty
            # The root favours precision where it can be had over hedging where it cannot.
            loss = loss + (counts * ((error + 0.1).sqrt() + 0.03 * calibration)).mean()
            if reduction == 1:
                drift = (sample(short, offsets(SIZE) + flow) - sharp).square().mean(1, True)
                loss = loss + 6 * (weight * (drift + 1e-5).sqrt()).mean()
        flow, log_uncertainty = flow.detach(), log_uncertainty.detach()

        # Where the scene is rigid, the engine has a better flow than the aligner's.
        rigid, slack = chance(count, 0.25), log_uniform(count, 0.03, 0.3)
        flow = (truth + smooth_field(count, 2, 4, SIZE) * slack).where(rigid, flow)
        log_uncertainty = slack.log().where(rigid, log_uncertainty) + normal(count, 0.15)
        warped, valid = warp(source, flow)
        fused, confidence = self.fuser(blurred, warped, valid, log_uncertainty)
        miss = fused - sharp
        miss = miss.where((sharp < 1) | (miss < 0), 0)
        gap = (sample(short, offsets(SIZE) + flow) - sharp).abs().mean(1, True)
        agrees = torch.exp(-((functional.avg_pool2d(gap, 5, 1, 2) / 0.08) ** 2)) * valid
        loss = loss + 0.25 * (mean(miss.square()) + 5e-5).log().mean()
        loss = loss + 0.5 * (mean(miss.abs()) + 2e-3).log().mean()
        return loss + (confidence - agrees).square().mean(), {
            "input": decibels(mean((blurred - sharp).square())),
            "fused": decibels(mean(miss.square())),
            "flow": error.detach().mean(),
            "flow_typical": error.detach().log().mean().exp(),
        }

    def exports(self) -> dict[str, Export]:
        shots = {name: torch.rand(1, 3, 64, 64) for name in ("blurred", "guide")}
        shots["valid"] = torch.ones(1, 1, 64, 64)
        flow = {"flow": torch.rand(1, 2, 64, 64)}
        log_uncertainty = {"log_uncertainty": torch.rand(1, 1, 64, 64)}
        return {
            "align": Export(self.aligner, shots | flow | log_uncertainty),
            "fuse": Export(self.fuser, shots | log_uncertainty),
        }


def warp(source: Tensor, flow: Tensor) -> tuple[Tensor, Tensor]:
    """The guide in the blurred shot's view, and where it has pixels."""
    size = source.shape[-1]
    places = offsets(size) + flow
    warped = sample(source, places, "bicubic")
    inside = places.abs().amax(1, True) <= size / 2
    return warped[:, :3], (inside & (warped[:, 3:] > 0.9)).float()
