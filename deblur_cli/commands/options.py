"""Option decorators that the commands share. Each hands its command one ready object."""

import logging
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from deblur_cli.batch.limits import available_cores, limit_threads
from deblur_cli.batch.pool import Workers
from deblur_cli.errors import SettingsError
from deblur_cli.files.config.settings import read_settings, settings_yaml
from deblur_cli.files.disk import PIPE, real_path
from deblur_cli.report.logs import log_to_stderr
from deblur_cli.settings.model import FIELDS, Settings
from deblur_cli.settings.resolve import Values, choices, parse_assignment, resolve

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

# Not checked by click: a missing input is exit code 1 with its cause, not wrong usage.
PATH = click.Path(path_type=Path, allow_dash=True, readable=False)

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace existing outputs.")


def bundle(name: str, build: Callable[..., Any], *options: Decorator) -> Decorator:
    """Add `options`, and pass the command `build(**their values)` as its parameter `name`."""
    probe = click.Command(None)
    for option in options:
        option(probe)
    names = [param.name for param in probe.params if param.name and param.expose_value]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_bundle(**values: Any) -> Any:
            built = build(**{key: values.pop(key) for key in names})
            return command(**values, **{name: built})

        decorated: Command = with_bundle
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _start(jobs: int | None, quiet: bool, verbose: bool, scheduler: str | None = None) -> Workers:
    log_to_stderr(logging.ERROR if quiet else logging.DEBUG if verbose else logging.WARNING)
    cores = available_cores()
    workers = Workers(min(jobs or cores, cores), scheduler)
    limit_threads(workers.jobs)
    return workers


def worker_options(cluster: bool = False) -> Decorator:
    """-j, -q, -v and, for a `cluster`, --scheduler. Passes `workers`."""
    scheduler = click.option(
        "--scheduler", metavar="ADDRESS", help="Run on a Dask cluster (extra: cluster)."
    )
    return bundle(
        "workers",
        _start,
        click.option(
            "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Cores to use (default: all)."
        ),
        *[scheduler] * cluster,
        click.option("-q", "--quiet", is_flag=True, help="Report only errors."),
        click.option("-v", "--verbose", is_flag=True, help="Report each step."),
    )


def listing_outputs(as_json: bool, **named: Path | None) -> dict[str, Path]:
    """Where each form goes. The table takes standard output unless another form does."""
    outputs = {form: path for form, path in named.items() if path}
    if as_json:
        outputs["json"] = PIPE
    if len({real_path(path) for path in outputs.values()}) < len(outputs):
        raise SettingsError(f"--{' and --'.join(outputs)} cannot share an output")
    return outputs if PIPE in outputs.values() else outputs | {"table": PIPE}


def _remember(ctx: click.Context, param: click.Parameter, value: Any) -> None:
    ctx.meta.setdefault("settings", {})[param.name] = value


def settings_options(sections: Sequence[str], flags: Sequence[str] = ()) -> Decorator:
    """-c, --set, --print-config, and a flag for each dotted key in `flags`. Passes `settings`.

    `sections` are those that the command uses. The flag of "blind.kernel_size" is --kernel-size.
    """
    keys = {key.rpartition(".")[2]: key for key in (*flags, "max_megapixels")}
    used = [*sections, *(key for key in keys.values() if "." not in key)]

    def build() -> Settings:
        given = click.get_current_context().meta["settings"]
        values = {key: given[name] for name, key in keys.items() if given[name] is not None}
        for assignment in given["assignments"]:
            values |= parse_assignment(assignment, used)
        from_file: Values = {}
        for name in given["config"]:
            from_file |= read_settings(name)
        return resolve(from_file, values)

    def print_config(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
        if wanted and not ctx.resilient_parsing:
            click.echo(settings_yaml(build()), nl=False)
            ctx.exit()

    def early(*names: str, **more: Any) -> Decorator:
        # Eager, so that --print-config knows them all before click misses the command's arguments.
        return click.option(*names, is_eager=True, expose_value=False, callback=_remember, **more)

    return bundle(
        "settings",
        build,
        *(early(f"--{name.replace('_', '-')}", **_flag(key)) for name, key in keys.items()),
        early("-c", "--config", multiple=True, type=click.Path(), metavar="FILE|NAME",
              help="A YAML settings file, or a shipped preset such as ogmm or pan2017."),
        early("--set", "assignments", multiple=True, metavar="KEY=VALUE",
              help="Change one setting, as --print-config names it. Repeatable."),
        click.option("--print-config", is_flag=True, expose_value=False, callback=print_config,
                     help="Print the settings as YAML and stop."),
    )  # fmt: skip


def settings_files(settings: Settings) -> list[Path]:
    """The files that the settings came from or name, which no output may replace."""
    configs = click.get_current_context().meta["settings"]["config"]
    return [Path(name) for name in (settings.weights, *configs)]


def _flag(key: str) -> dict[str, Any]:
    field = FIELDS[key]
    default = "" if field.default in (None, "default") else f"  [default: {field.default}]"
    described: dict[str, Any] = {"help": f"{field.description}{default}"}
    if field.annotation is bool:
        return {"help": field.description, "is_flag": True, "default": None}
    if words := choices(key):
        return described | {"type": click.Choice(words, case_sensitive=False)}
    return described | {
        "metavar": {"weights": "FILE|NAME", "blind.region": "X,Y,W,H"}.get(key, "N")
    }
