"""The one way in which engines report progress and intermediate results."""

from collections.abc import Callable

from deblur_cli.core.arrays import Array

# Called with the stage's name, the steps done, and the steps in all.
Progress = Callable[[str, int, int], None]
# Receives named intermediate arrays, for --debug-dir.
Trace = Callable[[str, Array], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """The default: report nothing."""
