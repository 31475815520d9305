"""The one way in which engines report progress."""

from collections.abc import Callable

# Called with the stage's name, the steps done, and the steps in all.
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """The default: report nothing."""
