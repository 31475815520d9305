"""Settings files and shipped presets."""

import yaml

from deblur_cli.files.config.yaml_file import CONFIGS, locate, read_mapping
from deblur_cli.settings.model import Settings
from deblur_cli.settings.resolve import Values, flatten


def read_settings(name: str) -> Values:
    """The values in the file or preset `name`, under dotted keys."""
    path = locate(name, CONFIGS, "settings")
    values = flatten(read_mapping(path), str(path))
    # A weights file that lies beside the settings is found from any working folder.
    if "weights" in values and (beside := path.parent / str(values["weights"])).is_file():
        values["weights"] = str(beside)
    return values


def settings_yaml(settings: Settings) -> str:
    content = settings.model_dump(mode="json", by_alias=True)
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
