"""The `deblur` command."""

import signal
import sys

from deblur_cli.batch.pool import single_threaded_blas
from deblur_cli.commands.group import deblur


def main() -> None:
    single_threaded_blas()
    # Unwind as for Ctrl-C, so that workers stop and no partial file stays.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    deblur(prog_name="deblur")


if __name__ == "__main__":
    main()
