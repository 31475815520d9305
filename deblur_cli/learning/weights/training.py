"""The loop of Pan et al.'s Algorithm 2: passes over the examples, one stage after the other."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.learning.weights.descent import STARTS, Iterate, next_terms, summarise
from deblur_cli.learning.weights.examples import Example
from deblur_cli.learning.weights.image_stage import image_stage
from deblur_cli.learning.weights.kernel_stage import kernel_stage
from deblur_cli.settings.model import Settings

log = logging.getLogger(__name__)

Histories = dict[str, list[Iterate]]
Loss = tuple[float, Array]  # of one example, with its gradient with respect to the weights
# Evaluates a loss on every example, in order. The text names the pass.
Pass = Callable[[Callable[[Example], Loss], str], Sequence[Loss]]


def fingerprint(examples: Sequence[Example], settings: Settings) -> str:
    """Equal for runs that can continue each other, with more steps or the other stage."""
    learning = settings.learning.model_dump_json(exclude={"steps", "stage"})
    digest = hashlib.sha256((learning + settings.blind.model_dump_json()).encode())
    for example in examples:
        for array in (example.sharp, example.blurred, example.kernel):
            digest.update(array.tobytes())
    return digest.hexdigest()


def stages(settings: Settings) -> list[str]:
    return [stage for stage in ("kernel", "image") if settings.learning.stage in (stage, "both")]


def train(histories: Histories, settings: Settings, run_pass: Pass) -> Iterator[None]:
    """Complete the history of each wanted stage in place, pausing after every pass."""
    passes = len(STARTS) + settings.learning.steps
    for stage in stages(settings):
        loss = partial(kernel_stage, settings.blind) if stage == "kernel" else partial(image_stage)
        history = histories.setdefault(stage, [])
        while len(history) < passes:
            label = f"{stage} stage, pass {len(history) + 1} of {passes}"
            terms = next_terms(history, settings.learning.rate)
            losses = run_pass(partial(loss, terms), label)
            history.append(summarise(terms, losses, settings.learning))
            log.info("%s: loss %.5g at %s", label, history[-1].loss, np.round(terms, 3))
            yield
