"""YAML files of the user's, and the ones that ship with the package."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import FileError, read_bytes

_PACKAGE = Path(__file__).parents[2]
# A wheel carries configs/ inside the package; a checkout has it beside the package.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


class _Loader(yaml.SafeLoader):
    """Folds the case of keys, and refuses a repeated one, where YAML would keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = {}
        self.flatten_mapping(node)
        for key_node, value_node in node.value:
            key = str(key_node.value).strip().lower()
            if key in mapping:
                raise yaml.MarkedYAMLError(None, None, f"{key} is given twice", key_node.start_mark)
            mapping[key] = self.construct_object(value_node, deep)
        return mapping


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
        content = yaml.load(read_bytes(path), _Loader)
    except FileError as error:
        raise SettingsError(str(error)) from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        tab = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise SettingsError(f"{path}{line}: not valid YAML: {error.problem}{tab}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise SettingsError(f"{path}: not YAML text in UTF-8") from error
    if not isinstance(content, dict | None):
        raise SettingsError(f"{path}: expected lines of the form 'key: value'")
    return content or {}
