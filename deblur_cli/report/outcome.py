"""What became of one job. Every table, line and page is made from these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Pictures:
    """Small data URLs, so that workers can send them and a batch can keep them all."""

    thumbnail: str = ""
    views: Sequence[tuple[str, str, str]] = ()  # caption, before, any after; the whole frame first
    kernels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    status: str  # deblurred, sharp, skipped, no-kernel or failed; or eval's or inspect's
    facts: Mapping[str, Any] = field(default_factory=dict)
    files: dict[Path, bytes] = field(default_factory=dict)  # to be written, in this order
    pictures: Pictures = field(default_factory=Pictures)
    message: str = ""  # one line for the user about a result
    error: str = ""  # why there is no result
    exit_code: int = 0
    provenance: Mapping[str, Any] = field(default_factory=dict)
    group: str = ""  # the folder of results, where eval compares several
    name: str = ""  # the job's, set by the runner
