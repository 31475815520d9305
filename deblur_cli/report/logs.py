"""What a run prints: results on standard output, messages and the bar on standard error."""

import logging
import os
import re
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
# Controls, line breaks, changes of direction and non-characters. Unusual spaces are real names.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(f"{subject.get()}: " * bool(subject.get()) + record.getMessage())
        if record.exc_info:
            for line in logging.Formatter().formatException(record.exc_info).splitlines():
                print_message(line)


def printable(text: str) -> str:
    """A file's name may hold a terminal's control codes, and bytes that are not text."""
    return UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def print_message(line: str) -> None:
    """On standard error. The work goes on if nothing reads that any more."""
    try:
        # A bar on the terminal is wiped here, and draws itself again at its next step.
        print("\r\x1b[K" * sys.stderr.isatty() + printable(line), file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def log_to_stderr(level: int) -> None:
    package_log.setLevel(level)
    package_log.handlers = [_Handler()]
    package_log.propagate = False
    logging.getLogger("pyvips").setLevel(logging.ERROR)


def print_line(line: object) -> None:
    """On standard output: the name of a written file, a line of a plan, or JSON."""
    click.echo(printable(str(line)))


@contextmanager
def progress_bar() -> Iterator[Progress]:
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
