"""The top-level command. A subcommand's module is imported only when it is used."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from deblur_cli.errors import DeblurError
from deblur_cli.report.logs import print_message

SUMMARIES = {
    "pair-deblur": "Fuse a blurred long exposure with a noisy short one.",
    "burst-deblur": "Make one sharp picture from many poor shots.",
    "blind-deblur": "Find the blur in one picture and remove it.",
    "nonblind": "Remove a blur that you know.",
    "inspect": "Say which pictures are blurred, and how.",
    "learn-weights": "Learn data-term weights from your own sharp pictures.",
    "eval": "Score results against references.",
    "synth": "Make blurred and noisy shots from sharp pictures.",
}
INTERRUPTED = 130


@contextmanager
def _one_line_failures() -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        hint = f" (see '{error.ctx.command_path} --help')" if error.ctx else ""
        print_message(f"error: {' '.join(error.format_message().split())}{hint}")
        raise SystemExit(error.exit_code) from None
    except DeblurError as error:
        print_message(f"error: {error}")
        raise SystemExit(error.exit_code) from None
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except (OSError, MemoryError) as error:
        print_message(f"error: {str(error) or 'out of memory'}")
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print_message("interrupted")
        raise SystemExit(INTERRUPTED) from None


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUMMARIES:
            return None
        module = import_module(f"deblur_cli.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _one_line_failures():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line_failures():
            return super().invoke(ctx)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="deblur-cli")
def deblur() -> None:
    """Rescue blurred photographs on an ordinary CPU.

    \b
    Examples:
      deblur pair-deblur long.jpg short.jpg -o sharp.jpg
      deblur blind-deblur shaken.jpg -o sharp.jpg
    """
