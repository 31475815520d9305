"""The manual against the code. `python tests/test_docs.py` rewrites the table of settings."""

import re
import shutil
from pathlib import Path

import click
import pytest

import deblur_cli
from deblur_cli.commands.group import SUMMARIES
from deblur_cli.commands.group import deblur as group
from deblur_cli.settings.model import FIELDS
from deblur_cli.settings.resolve import choices

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs/reference.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TABLE = re.compile(r"^\| Key \| Default .*?\n(?=\n|\Z)", re.MULTILINE | re.DOTALL)
BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def settings_table():
    rows = ["| Key | Default | Values | Meaning |", "|---|---|---|---|"]
    for key, field in FIELDS.items():
        bounds = [
            f"{sign} {getattr(rule, name):g}"
            for rule in field.metadata
            for name, sign in BOUNDS.items()
            if hasattr(rule, name)
        ]
        default = "unset" if field.default is None else f"`{field.default}`"
        values = ", ".join(choices(key) or bounds)
        rows.append(f"| `{key}` | {default} | {values} | {field.description} |")
    return "\n".join(rows) + "\n"


def test_the_table_of_settings_is_current():
    shown = TABLE.search(REFERENCE.read_text("utf-8"))[0]
    assert shown == settings_table(), "run: python tests/test_docs.py"


@pytest.mark.parametrize("name", SUMMARIES)
def test_every_option_is_in_the_reference(name):
    params = group.get_command(click.Context(group), name).params
    flags = {max(param.opts, key=len) for param in params if isinstance(param, click.Option)}
    assert flags <= set(re.findall(r"--[a-z-]+", REFERENCE.read_text("utf-8")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_python_examples_run(deblur):
    shutil.copytree(ROOT / "samples", "samples")
    text = (ROOT / "docs/python.md").read_text("utf-8")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    assert deblur_cli.read_photo("build/api/coffee.png").pixels.shape == names["long"].pixels.shape
    assert names["found"].status == "deblurred"
    assert all(getattr(deblur_cli, name).__name__ in text for name in deblur_cli.__all__)


if __name__ == "__main__":
    manual = TABLE.sub(lambda _: settings_table(), REFERENCE.read_text("utf-8"))
    REFERENCE.write_text(manual, "utf-8")
