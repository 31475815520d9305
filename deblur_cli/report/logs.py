"""What a run prints: results on standard output, messages and the bar on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Never

import click

if TYPE_CHECKING:  # core loads NumPy, which --help must not wait for
    from deblur_cli.core.progress import Progress

package_log = logging.getLogger("deblur_cli")
# The picture being worked on, named in messages because a batch interleaves them.
subject: ContextVar[str] = ContextVar("subject", default="")


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = f"{subject.get()}: {self.format(record)}" if subject.get() else self.format(record)
        # A bar on the terminal is wiped here, and draws itself again at its next step.
        print("\r\x1b[K" * sys.stderr.isatty() + line, file=sys.stderr, flush=True)


def log_to_stderr(level: int) -> None:
    package_log.setLevel(level)
    package_log.handlers = [_Handler()]
    package_log.propagate = False
    logging.getLogger("pyvips").setLevel(logging.ERROR)


def print_line(line: object) -> None:
    """On standard output: the name of a written file, a line of a plan, or JSON."""
    click.echo(click.format_filename(str(line)))


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar for each stage in turn; only on a terminal, and not under --quiet."""
    if not sys.stderr.isatty() or not package_log.isEnabledFor(logging.WARNING):
        from deblur_cli.core.progress import no_progress

        yield no_progress
        return
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {n}/{total} [{remaining} left]"
    bar: tqdm[Never] = tqdm(desc="working", total=1, leave=False, bar_format=layout)

    def show(stage: str, done: int, total: int) -> None:
        if (stage, total) != (bar.desc, bar.total) or done < bar.n:
            bar.set_description_str(stage, refresh=False)
            bar.reset(total)
        bar.update(done - bar.n)

    with bar:
        yield show
