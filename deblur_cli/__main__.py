"""The `deblur` command: signals and standard streams first, then everything else."""

import _thread
import atexit
import os
import signal
import sys
import time
from contextlib import suppress
from types import FrameType

RETRY_SECONDS = 0.05
# A broken import fails as something else, and a half-made pool of workers leaks its semaphores.
NOT_INTERRUPTED = ("importlib._bootstrap", "_frozen_importlib", "joblib.externals.loky")


def interrupt(_: int, frame: FrameType | None) -> None:
    """Raise KeyboardInterrupt, or put it off where it would be lost or do harm."""
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(NOT_INTERRUPTED) or frame.f_code is repeat_lost_interrupt.__code__:
            return interrupt_soon()
        frame = frame.f_back
    raise KeyboardInterrupt


def interrupt_soon() -> None:
    def send() -> None:
        time.sleep(RETRY_SECONDS)
        _thread.interrupt_main(signal.SIGTERM)  # SIGINT is ignored in a background job

    _thread.start_new_thread(send, ())  # `threading` takes locks that the caller may hold


def repeat_lost_interrupt(lost: sys.UnraisableHookArgs) -> None:
    """Python drops a Ctrl-C that lands in a finaliser, and libvips runs many. Send it again."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        interrupt_soon()
    else:
        sys.__unraisablehook__(lost)


def leave_at_once(exit_codes: list[int]) -> None:
    """After a failure, threads may still be in native code, which aborts if Python shuts down."""
    if any(exit_codes):
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(exit_codes[0])


def fill_closed_streams() -> None:
    """Or the next file to be opened takes a closed stream's number, and receives its text."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))


def main() -> None:
    exit_codes: list[int] = []
    try:
        # Both unwind the stack, so that workers stop and no partial file stays.
        signal.signal(signal.SIGTERM, interrupt)
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            signal.signal(signal.SIGINT, interrupt)
        sys.unraisablehook = repeat_lost_interrupt
        atexit.register(leave_at_once, exit_codes)  # registered first, so it runs last
        fill_closed_streams()
        from deblur_cli.batch.limits import single_threaded_blas
        from deblur_cli.commands.group import deblur

        single_threaded_blas()
        deblur(prog_name="deblur")
    except KeyboardInterrupt:  # before the command could report it
        os.write(2, b"interrupted\n")
        os._exit(130)
    except SystemExit as stop:
        for number in (signal.SIGINT, signal.SIGTERM):  # only the clean-up is left
            signal.signal(number, signal.SIG_IGN)
        exit_codes.append(int(stop.code or 0))
        raise


if __name__ == "__main__":
    main()
