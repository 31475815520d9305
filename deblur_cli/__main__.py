"""The `deblur` command."""

import atexit
import os
import signal
import sys
from contextlib import suppress

from deblur_cli.batch.pool import single_threaded_blas
from deblur_cli.commands.group import deblur


def repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser, and libvips runs many. Send it again."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05, 3)  # repeats, as it may be dropped again
    else:
        sys.__unraisablehook__(lost)


def leave_at_once(exit_codes: list[int]) -> None:
    """After a failure, threads may still be in native code, which aborts if Python shuts down."""
    if any(exit_codes):
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(exit_codes[0])


def main() -> None:
    single_threaded_blas()
    # Unwind as for Ctrl-C, so that workers stop and no partial file stays.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = repeat_lost_interrupt
    exit_codes: list[int] = []
    atexit.register(leave_at_once, exit_codes)  # registered first, so it runs after all clean-up
    try:
        deblur(prog_name="deblur")
    except SystemExit as stop:
        exit_codes.append(int(stop.code or 0))
        raise


if __name__ == "__main__":
    main()
