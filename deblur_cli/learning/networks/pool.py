"""Training from a pool of simulated examples, which is renewed a little at each step."""

import numpy as np
import torch
from torch import Tensor

from deblur_cli.core.arrays import Array
from deblur_cli.learning.networks.task import TrainingTask
from deblur_cli.simulate.everyday import Sources

# Simulating an example costs more than learning from it, so each is used about this often.
REUSE = 8
POOL_BATCHES = 600

# Planes (C, H, W) for the network, and the truth (C, h, w) for each of their cells.
Example = tuple[Array, Array]


class PooledTask(TrainingTask):
    def prepare(self, sources: Sources, batch: int, steps: int, seed: int) -> None:
        self.sources, self.batch, self.rng = sources, batch, np.random.default_rng(seed)
        self.pool: list[Example] = []
        self._owed = float(batch * min(steps, POOL_BATCHES // 20))

    def _examples(self) -> list[Example]:
        """Those of one new shot."""
        raise NotImplementedError

    def _mirrored(self, truth: Array) -> Array:
        """The values that a truth takes on when its picture is mirrored."""
        return truth

    def _transposed(self, truth: Array) -> Array:
        return truth

    def _draw(self) -> list[Tensor]:
        self._owed += self.batch / REUSE
        while self._owed > 0:
            fresh = self._examples()
            self.pool += fresh
            self._owed -= len(fresh)
        del self.pool[: -POOL_BATCHES * self.batch]
        drawn = []
        for index in self.rng.integers(len(self.pool), size=self.batch):
            planes, truth = self.pool[index]
            for axis in (np.flatnonzero(self.rng.random(2) < 0.5) + 1).tolist():
                planes, truth = np.flip(planes, axis), self._mirrored(np.flip(truth, axis))
            if self.rng.random() < 0.5:
                planes, truth = planes.mT, self._transposed(truth).mT
            drawn.append((planes, truth))
        return [torch.tensor(np.array(part)).float() for part in zip(*drawn, strict=True)]
