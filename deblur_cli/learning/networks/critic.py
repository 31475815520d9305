"""The critic's network, and its training on everyday shots deconvolved with wrong kernels."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deblur_cli.analysis.critic import trial_planes
from deblur_cli.core.arrays import Array, resize, to_grey
from deblur_cli.core.blur import kernel_at
from deblur_cli.core.kernels import identity_kernel, rescaled, spread
from deblur_cli.core.pyramid import STEP, Pyramid
from deblur_cli.core.srgb import TONES, to_linear
from deblur_cli.learning.networks.blur_map import BlurMapper, start_as_blur_map
from deblur_cli.learning.networks.layers import local_mean, stacked
from deblur_cli.learning.networks.pool import Example, PooledTask
from deblur_cli.learning.networks.task import Export
from deblur_cli.learning.networks.wrong_kernels import restoration_error, wrong_kernel
from deblur_cli.networks.constants import BLUR_MAP_CELL, CLIPPED, GAIN_KNEE
from deblur_cli.simulate.everyday import everyday_shot

SIDE, MARGIN = 128, 12
EXTENTS = (2.5, 56.0)
TRIALS_PER_SHOT = 2
REDUCED_SHARE = 0.2
WRONG_TONE_SHARE = 0.3
MOST_DECIBELS = 12.0


class Critic(BlurMapper):
    """From `trial_planes` to `Ratings`. It starts as the blur map, reading the deconvolution."""

    def __init__(self) -> None:
        super().__init__(planes=6, band_sets=2, outputs=4)
        start_as_blur_map(self)

    def _inputs(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        blurred, weak, strong = grey.split(1, 1)
        planes, bands = super()._inputs(weak)
        # Ringing is detail where the blurred picture has none.
        contrast = local_mean((weak - blurred).abs(), 8) + 0.004
        changes = torch.cat([blurred - local_mean(blurred, 4), strong - blurred, weak - strong], 1)
        planes = stacked(planes, (changes / contrast).clamp(-8, 8))
        return planes, stacked(bands, self._log_bands(blurred) - bands)


class CriticTask(PooledTask):
    def __init__(self) -> None:
        super().__init__()
        self.critic = Critic()

    def _examples(self) -> list[Example]:
        """Trials; and each cell's gain and shortfall, and whether its tone fits and shows."""
        rng, level = self.rng, int(self.rng.random() < REDUCED_SHARE)
        side = round((SIDE + 2 * MARGIN) * STEP**level)
        extents = (EXTENTS[0] * STEP**level, EXTENTS[1] * STEP**level)
        shot = everyday_shot(rng, self.sources, (side, side), extents, 0.12, 0.25, 0, 0.5)
        sharp = identity_kernel()
        ground = kernel_at(shot.blur, np.s_[0:side, 0:side])
        subject = sharp if shot.subject_blur is None else shot.subject_blur
        truths = [rescaled(k, 1 / STEP) if level and k.size > 1 else k for k in (ground, subject)]
        truths.append(sharp)  # for an overlay

        def reduced(plane: Array) -> Array:
            return Pyramid(np.asarray(plane, np.float32))[level]

        inner = np.s_[..., MARGIN : MARGIN + SIDE, MARGIN : MARGIN + SIDE]
        cells = (SIDE // BLUR_MAP_CELL,) * 2
        cover, overlay = (resize(reduced(p)[inner], cells) for p in (shot.cover, shot.overlay))
        layer = np.where(overlay > 0.12, 2, cover > 0.5)
        clipped = reduced(shot.blurred[..., 1] > CLIPPED) > 0.25
        bounds = {
            n: [restoration_error(k, truths[n]) for k in (sharp, truths[n])] for n in {*layer.flat}
        }
        examples = []
        for _ in range(TRIALS_PER_SHOT):
            kernel = wrong_kernel(rng, truths[int(cover.any() and rng.random() < 0.4)])
            tone = TONES[(shot.tone == "encoded") != (rng.random() < WRONG_TONE_SHARE)]
            grey = to_grey(to_linear(shot.blurred) if tone == "linear" else shot.blurred)
            table = np.zeros((len(truths), 4), np.float32)
            for n, (before, best) in bounds.items():
                after = restoration_error(kernel, truths[n])
                shows_tone = spread(truths[n]) > 1 and after < (before + best) / 2
                table[n] = before - after, after - min(best, before), tone == shot.tone, shows_tone
            planes = trial_planes(reduced(grey), clipped, kernel, tone)[inner]
            examples.append((planes.astype(np.float16), table[layer].transpose(2, 0, 1)))
        return examples

    def losses(self) -> tuple[Tensor, dict[str, Tensor]]:
        planes, truth = self._draw()
        decibels = (truth[:, :2].clamp(-MOST_DECIBELS, MOST_DECIBELS) / GAIN_KNEE).asinh()
        tone_fits, shows_tone = truth[:, 2:].unbind(1)
        output = self.critic(planes)
        errors = ((output[:, :2] - decibels).square() + 0.02).sqrt()
        log_uncertainty = output[:, 2].clamp(-3, 1)
        # Laplace's likelihood, tempered as for the blur map.
        loss = (-0.5 * log_uncertainty.detach()).exp() * errors.sum(1)
        loss = loss + 0.25 * (errors[:, 0].detach() * (-log_uncertainty).exp() + log_uncertainty)
        # The wrong tone is the rarer case, and must not become the less likely one.
        balance = shows_tone * (tone_fits + (1 - tone_fits) * (1 / WRONG_TONE_SHARE - 1))
        tone = balance * functional.binary_cross_entropy_with_logits(
            output[:, 3], tone_fits, reduction="none"
        )
        figures = {"gain": errors[:, 0].mean(), "shortfall": errors[:, 1].mean()}
        figures |= {"tone": tone.sum() / (balance.sum() + 1), "mean": decibels[:, 0].mean()}
        return (loss + 0.7 * tone).mean(), figures

    def exports(self) -> dict[str, Export]:
        return {"critic": Export(self.critic, {"grey": torch.rand(1, 3, 64, 64)})}
