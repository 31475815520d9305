"""How a result was made, for its metadata and for the JSON."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from PIL.ExifTags import Base

from deblur_cli.files.photo.metadata import colour, xmp
from deblur_cli.files.photo.metadata.tags import ASCII, MAIN, Tags
from deblur_cli.files.photo.model import Metadata, Photo
from deblur_cli.settings.model import Settings


def software() -> str:
    return f"deblur {version('deblur-cli')}"


def used_settings(settings: Settings, sections: Sequence[str]) -> dict[str, Any]:
    """A weights file goes by its name alone, since pictures get shared."""
    used = settings.model_dump(mode="json", by_alias=True, include={*sections})
    return used | ({"weights": Path(settings.weights).name} if "weights" in used else {})


def stamped(
    metadata: Metadata, provenance: Mapping[str, Any], facts: Mapping[str, Any]
) -> Metadata:
    """`facts` are kept so that a later report can show them."""
    tags = Tags.parse(metadata.exif)
    tags.put(MAIN, Base.Software, ASCII, software().encode() + b"\0")
    texts = tuple((key, software() if key == "Software" else text) for key, text in metadata.texts)
    values = {
        key: value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        for key, value in {**provenance, "facts": facts}.items()
    }
    packet = xmp.with_provenance(metadata.xmp, values)
    return replace(metadata, exif=tags.block(), xmp=packet, texts=texts)


def recorded_facts(metadata: Metadata) -> dict[str, Any]:
    with suppress(ValueError, KeyError, TypeError):
        return dict(json.loads(xmp.provenance(metadata.xmp)["facts"]))
    return {}


def stripped(photo: Photo) -> Metadata:
    """Only what gives the colours their meaning."""
    old = photo.metadata
    icc = old.icc if old.colour_code else colour.profile(old, photo.pixels.ndim == 2)
    return Metadata(icc, colour_code=old.colour_code)
