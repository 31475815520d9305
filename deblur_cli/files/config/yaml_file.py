"""YAML files of the user's, and the ones that ship with the package."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import FileError, read_text

_PACKAGE = Path(__file__).parents[2]
# A wheel carries configs/ inside the package; a checkout has it beside the package.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
MAX_CHARACTERS = 2**20
MAX_VALUES = 10_000
MAX_DEPTH = 20
MERGE = "tag:yaml.org,2002:merge"


def _refusal(problem: str, mark: yaml.Mark) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(None, None, problem, mark)


class _Loader(yaml.SafeLoader):
    """Folds the case of keys, and refuses a repeated one, where YAML would keep the last."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._count = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        """Counts an alias at its full size, as a few of them can stand for billions of values."""
        event, before = self.peek_event(), self._count  # type: ignore[no-untyped-call]
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _refusal(f"nested more than {MAX_DEPTH} deep", event.start_mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):  # one with no size yet lies inside its own anchor
            self._count += self._sizes.get(id(node), MAX_VALUES)
        else:
            self._count += 1
            self._sizes[id(node)] = self._count - before
        if self._count > MAX_VALUES:
            raise _refusal(f"more than {MAX_VALUES} values, with its aliases", event.start_mark)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        merged: dict[str, Any] = {}
        own = {}
        for key_node, value_node in node.value:
            key, value = (
                str(key_node.value).strip().lower(),
                self.construct_object(value_node, True),
            )
            if key_node.tag == MERGE:
                for other in value if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise _refusal("<< takes 'key: value' entries", key_node.start_mark)
                    merged = other | merged
            elif key in own:
                raise _refusal(f"{key} is given twice", key_node.start_mark)
            else:
                own[key] = value
        return merged | own

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        """As in YAML 1.2: 025 is not octal, and 1:30 is not 90."""
        if ":" in node.value:
            return node.value
        if node.tag.endswith("float"):
            return self.construct_yaml_float(node)
        return int(node.value, 0 if node.value.lstrip("+-")[1:2].isalpha() else 10)


for _kind in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _Loader.construct_number)


def shipped_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


def locate(name: str, folder: Path, kind: str, also: Iterable[str] = ()) -> Path:
    """The file called `name`, or else the one of that name that ships in `folder`."""
    if Path(name).exists() and not Path(name).is_dir():
        return Path(name)
    if name.lower() in shipped_names(folder):
        return folder / f"{name.lower()}.yaml"
    names = ", ".join([*also, *shipped_names(folder)])
    raise SettingsError(f"{name}: no such {kind} file, and not one of the shipped ones ({names})")


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        if len(text := read_text(path)) > MAX_CHARACTERS:
            raise FileError(f"{path}: over the limit of 1 MB for a YAML file")
        # Text pasted from a web page has no-break spaces, which YAML takes for letters.
        text = re.sub(r"(?m)(^|:)[ \xa0]+", lambda gap: gap[0].replace("\xa0", " "), text)
        content = yaml.load(text, _Loader)
    except FileError as error:
        raise SettingsError(str(error)) from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        tab = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise SettingsError(f"{path}{line}: not valid YAML: {error.problem}{tab}") from error
    except (yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError) as error:
        # PyYAML lets these out for a value that does not fit its tag, such as 2024-13-01.
        raise SettingsError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from error
    if not isinstance(content, dict | None):
        raise SettingsError(f"{path}: expected lines of the form 'key: value'")
    return content or {}
