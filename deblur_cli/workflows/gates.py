"""What `deblur eval` demands of results: limits on each and on their mean, and no drop."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from deblur_cli.files.disk import FileError, read_text
from deblur_cli.files.folders import name_key
from deblur_cli.report.outcome import Outcome
from deblur_cli.report.scores import by_folder, means

THRESHOLD_MISSED = 3
NAMES = {"psnr": "PSNR", "ssim": "SSIM", "error_ratio": "error ratio"}


@dataclass(frozen=True)
class Gates:
    """Limits are by figure: the error ratio's is an upper one. `earlier` holds PSNR by name."""

    each: Mapping[str, float] = field(default_factory=dict)
    mean: Mapping[str, float] = field(default_factory=dict)
    earlier: Mapping[str, float] | None = None
    most_drop: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.each or self.mean or self.earlier is not None)

    def on_picture(self, name: Path, outcome: Outcome) -> Outcome:
        misses = _misses(outcome.facts, self.each)
        before = (self.earlier or {}).get(_key(name), -math.inf)
        if outcome.facts["psnr"] < before - self.most_drop:
            misses.append(f"PSNR fell from {before:.2f} to {outcome.facts['psnr']:.2f}")
        return _judged(outcome, misses)

    def on_means(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """One for each folder of results, if there are such limits."""
        judged = []
        for folder, each in by_folder(outcomes).items() if self.mean else ():
            mean = Outcome("ok", means(each), name=f"mean {folder}".strip())
            judged.append(_judged(mean, _misses(mean.facts, self.mean)))
        return judged

    def shares_names(self, names: Sequence[Path]) -> bool:
        return self.earlier is None or any(_key(name) in self.earlier for name in names)


def read_earlier(path: Path) -> dict[str, float]:
    """The PSNR of each picture in the output of `eval --json`, where null stands for infinity."""
    try:
        scored = [each for each in json.loads(read_text(path))["results"] if "psnr" in each]
        return {
            _key(Path(s["name"])): math.inf if s["psnr"] is None else float(s["psnr"])
            for s in scored
        }
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise FileError(f"{path}: not the output of deblur eval --json") from error


def _key(name: Path) -> str:
    return name_key(name.with_suffix(""))


def _misses(figures: Mapping[str, float], limits: Mapping[str, float]) -> list[str]:
    misses = []
    for key, limit in limits.items():
        value, is_upper = figures.get(key, math.nan), key == "error_ratio"
        if not (value <= limit if is_upper else value >= limit):
            misses.append(
                f"{NAMES[key]} {value:.6g} is {'above' if is_upper else 'below'} {limit:g}"
            )
    return misses


def _judged(outcome: Outcome, misses: list[str]) -> Outcome:
    if not misses:
        return outcome
    message = ", ".join([*misses, *filter(None, [outcome.message])])
    return replace(outcome, status="missed", message=message, exit_code=THRESHOLD_MISSED)
