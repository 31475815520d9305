"""The options that the commands which restore pictures share."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deblur_cli.batch.plan import Job, Request, place_outputs
from deblur_cli.batch.pool import Workers
from deblur_cli.commands.options import PATH, bundle, overwrite_option, settings_files
from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import PIPE
from deblur_cli.files.photo.formats import FORMATS
from deblur_cli.settings.model import Settings

if TYPE_CHECKING:
    from deblur_cli.workflows.restore_job import Engine

RESTORING_FLAGS = ("nonblind.final_prior", "nonblind.tone", "nonblind.smoothness", "weights")


def _request(output: str, preview_at: str | None, **values: Any) -> Request:
    title = f"deblur {click.get_current_context().info_name}"
    request = Request(Path(output), output.endswith(("/", os.sep)), title=title, **values)
    if request.report == PIPE:
        raise SettingsError("--report needs a file name")
    if request.as_json and request.output == PIPE:
        raise SettingsError("--json and -o - both need standard output")
    if request.output == PIPE and sys.stdout.isatty():
        raise SettingsError("-o - would print an image on the terminal; redirect it")
    try:
        x, y = map(int, (preview_at or "0,0").split(","))
    except ValueError:
        raise SettingsError(f"--preview-at {preview_at}: expected X,Y in pixels") from None
    return replace(request, preview=True, preview_at=(x, y)) if preview_at else request


output_options = bundle(
    "request",
    _request,
    click.option("-o", "--output", type=click.Path(readable=False), required=True,
                 help="The result: a file, a folder, or - for a pipe."),
    click.option("--format", "format_name", type=click.Choice(list(FORMATS), case_sensitive=False),
                 help="Format for a folder or a pipe (default: the input's)."),
    click.option("--depth", type=click.Choice(["8", "16", "float"], case_sensitive=False),
                 help="Bits of the result (default: the input's)."),
    click.option("--quality", type=click.IntRange(1, 100), metavar="N",
                 help="From 1 to 100, for JPEG, WebP, AVIF and HEIC."),
    click.option("--strip", is_flag=True, help="Write no metadata but the colour profile."),
    overwrite_option,
    click.option("--skip-existing", is_flag=True, help="Resume: leave finished pictures alone."),
    click.option("--dry-run", is_flag=True, help="Show what would go where, and stop."),
    click.option("--preview", is_flag=True, help="Run only the middle 1024x1024, at full size."),
    click.option("--preview-at", metavar="X,Y", help="Preview around this pixel."),
    click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each picture."),
    click.option("--report", type=PATH, metavar="FILE.html", help="Write a before/after page."),
)  # fmt: skip

mask_option = click.option(
    "--mask", type=PATH, metavar="FILE",
    help="Restore only where this grey picture is white; or a folder of them, by name.",
)  # fmt: skip


def run(
    engine: Engine,
    jobs: Sequence[Job],
    sources: Sequence[Path],
    request: Request,
    settings: Settings,
    workers: Workers,
    sections: Sequence[str],
) -> None:
    """Run the jobs found in `sources`, with these `sections` of the settings, and exit."""
    from deblur_cli.workflows.provenance import used_settings
    from deblur_cli.workflows.restore_batch import restore_batch

    protected = [*sources, *settings_files(settings)]
    is_batch = request.is_batch or len(jobs) > 1 or jobs[0].inputs[0] not in sources
    used = used_settings(settings, sections)
    request = replace(request, is_batch=is_batch, protected=protected, settings=used)
    jobs = place_outputs(jobs, request)
    raise SystemExit(restore_batch(engine, jobs, request, settings.max_megapixels, workers))
