"""Per-pixel loops, compiled by numba. Importing this module is slow: import it late."""

import logging
from collections.abc import Callable
from typing import cast

import numba
from numba.core import event

logger = logging.getLogger(__name__)


class _CompilingNotice(event.Listener):
    """Explains the pause, once. numba raises the event only when its cache has missed."""

    given = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            logger.warning("First run: compiling for this processor. Later runs start faster.")

    def on_end(self, _: event.Event) -> None:
        pass


notice = _CompilingNotice()
event.register("numba:compile", notice)  # type: ignore[no-untyped-call]


def compiled[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Compile on first use. The result releases the GIL, and assumes finite numbers."""
    jitted = numba.njit(function, nogil=True, fastmath=True, error_model="numpy")
    try:
        jitted.enable_caching()  # type: ignore[attr-defined]
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        logger.debug("%s will be compiled on every run", function.__name__)
    return cast(Callable[Arguments, Result], jitted)
