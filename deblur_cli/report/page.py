"""One self-contained page: thumbnails to filter and sort, with sliders, kernels and figures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from deblur_cli.report.logs import printable
from deblur_cli.report.outcome import Outcome
from deblur_cli.report.scores import format_figure

# The figures by which a page can be sorted, and that its thumbnails show.
RANKS = ("confidence", "blurred_share", "psnr", "error_ratio", "kernel_similarity")


def render_page(
    title: str, outcomes: Sequence[Outcome], software: str, settings: Mapping[str, Any], **more: Any
) -> bytes:
    """`more` may hold `notes`, the two `labels` of the sliders, rows of `means` and a `plot`."""
    from jinja2 import Environment, PackageLoader

    pages = Environment(loader=PackageLoader("deblur_cli", "report"), autoescape=True)
    pages.filters["printable"] = printable
    keys = list(dict.fromkeys(key for outcome in outcomes for key in outcome.facts))
    flat = {
        f"{section}.{key}" if key else section: value
        for section, values in settings.items()
        for key, value in (values.items() if isinstance(values, dict) else [("", values)])
    }
    values = {"title": title, "outcomes": outcomes, "software": software, "settings": flat}
    values |= {"keys": keys, "ranks": [key for key in RANKS if key in keys]}
    values |= {"counts": Counter(outcome.status for outcome in outcomes)}
    page = pages.get_template("page.html", globals={"format_figure": format_figure})
    return page.render(**values, **more).encode()
