"""The state of an unfinished learn-weights run."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import read_bytes, write_bytes
from deblur_cli.learning.weights.training import Histories


class _Checkpoint(BaseModel):
    version: Literal[1]
    fingerprint: str  # of the examples, and of the settings that shape the descent
    stages: Histories


def write_checkpoint(path: Path, fingerprint: str, stages: Histories, overwrite: bool) -> None:
    content = _Checkpoint(version=1, fingerprint=fingerprint, stages=stages)
    write_bytes(path, content.model_dump_json(indent=1).encode(), overwrite)


def read_checkpoint(path: Path, fingerprint: str) -> Histories:
    try:
        content = _Checkpoint.model_validate_json(read_bytes(path))
    except ValidationError as error:
        raise SettingsError(f"{path}: not a checkpoint that this release can resume") from error
    if content.fingerprint != fingerprint:
        raise SettingsError(
            f"{path} was made with other pictures or settings; repeat those, or start again with "
            "--overwrite in place of --resume"
        )
    return content.stages
