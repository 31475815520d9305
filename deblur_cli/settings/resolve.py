"""Merging defaults, a file and the command line into one checked `Settings`."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from deblur_cli.errors import SettingsError
from deblur_cli.settings.model import FIELDS, SECTIONS, Settings

# Values under dotted keys, such as {"ogmm.s1": 3}.
Values = dict[str, Any]
# Settings that only one method uses. Giving them selects it, unless another is named.
BELONGS_TO = {"ogmm.": ("pair.method", "ogmm"), "nonblind.mu": ("nonblind.final_prior", "tv")}
UNSET_WORDS = ("auto", "null", "none", "~", "")


def choices(key: str) -> tuple[str, ...]:
    """The words that a setting accepts; none if it is not a choice of words."""
    kind = FIELDS[key].annotation
    words = get_args(kind) if get_origin(kind) is Literal else ()
    return tuple(word for word in words if isinstance(word, str))


def flatten(content: Mapping[str, Any], source: str) -> Values:
    """Dotted keys from a settings file's sections."""
    values: Values = {}
    for name, value in content.items():
        if name not in SECTIONS:
            entries = {name: value}
        elif isinstance(value, dict | None):
            entries = {f"{name}.{key}": entry for key, entry in (value or {}).items()}
        else:
            raise SettingsError(
                f"{source}: {name} is a section; indent 'key: value' lines under it"
            )
        for key, entry in entries.items():
            if (known := _known(key, f"{source}: ")) in values:
                raise SettingsError(f"{source}: {known} is given twice")
            values[known] = entry
    return values


def parse_assignment(assignment: str, used: Collection[str]) -> Values:
    """Read `key=value` for a command that uses the sections and top-level keys in `used`."""
    key, equals, value = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise SettingsError(f"--set {assignment}: expected key=value, such as ogmm.s1=3")
    bare = [f"{section}.{_spelt(key)}" for section in used if f"{section}.{_spelt(key)}" in FIELDS]
    key = bare[0] if len(bare) == 1 else _known(key, "--set: ")
    if key.partition(".")[0] not in used:
        raise SettingsError(f"--set: this command does not use {key}")
    return {key: value}


def resolve(from_file: Values, from_flags: Values) -> Settings:
    """Defaults, then the file, then flags."""
    values = from_file | from_flags
    particular = {
        key: choice
        for key, value in values.items()
        for start, choice in BELONGS_TO.items()
        if key.startswith(start) and _typed(key, value) is not None
    }
    values = dict(particular.values()) | values
    settings = _validate(values)
    # A file may serve every method, but a flag that would change nothing is a mistake.
    for key, (selector, owner) in particular.items():
        if key in from_flags and (named := _typed(selector, values[selector])) != owner:
            raise SettingsError(f"{selector} {named} does not use {key}; only {owner} does")
    return settings


def _spelt(key: str) -> str:
    return key.lower().replace("-", "_")


def _known(key: str, source: str) -> str:
    if _spelt(key) in FIELDS:
        return _spelt(key)
    misplaced = [known for known in FIELDS if known.endswith("." + _spelt(key).rpartition(".")[2])]
    near = misplaced or get_close_matches(key, FIELDS, n=1)
    hint = f"did you mean {' or '.join(near)}?" if near else "--print-config lists them all"
    raise SettingsError(f"{source}unknown setting {key}; {hint}")


def _typed(key: str, value: Any) -> Any:
    """Forms that people type and pydantic does not take."""
    kind = FIELDS[key].annotation
    if isinstance(value, bool) and kind is not bool:
        return str(value)  # refused by name, where pydantic would take "yes" for 1
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    if word in UNSET_WORDS and type(None) in get_args(kind):
        return None
    if any(get_origin(option) is tuple for option in (kind, *get_args(kind))):
        return re.split(r"[\s,;]+", word.strip("[]() "))
    return word.replace("_", "-") if choices(key) else value


def _validate(values: Values) -> Settings:
    nested: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = _typed(key, value)
    try:
        return Settings.model_validate(nested)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"][:2]))
        given = f" = {values[key]}" if key in values else ""
        reason = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if first["type"] == "missing":
            reason = "has too few values"
        raise SettingsError(f"{key}{given}: {reason}") from error
