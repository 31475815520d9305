"""`python -m quality`: score the cases against their floors, or rewrite the floors."""

import csv
import sys
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from joblib import Parallel, delayed, parallel_config

from quality.cases import HERE, CommandError, read_cases
from quality.pictures import write_pictures

FLOORS = HERE / "floors.csv"
MARGIN = 0.3
# A floor says nothing once `synth` or `eval` gives the blurred shot another figure.
INPUT_TOLERANCE = 0.05


def read_floors():
    with FLOORS.open(newline="") as file:
        rows = csv.DictReader(file)
        return {row["case"]: (float(row["input"]), float(row["floor"])) for row in rows}


def write_floors(floors):
    rows = (f"{name},{blurred:.2f},{floor:.2f}\n" for name, (blurred, floor) in floors.items())
    FLOORS.write_text("case,input,floor\n" + "".join(rows))


def attempt(case, pictures):
    try:
        return case.score(pictures)
    except CommandError as error:
        return error


def fault(scores, recorded):
    if recorded is None:
        return "has no floor"
    if abs(scores[0] - recorded[0]) > INPUT_TOLERANCE:
        return f"the input was {recorded[0]:.2f}"
    return "" if scores[1] >= recorded[1] else "below its floor"


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--rewrite", is_flag=True, help=f"Set the floors {MARGIN} dB under the results.")
def main(patterns, rewrite):
    """Score every case, or those whose names match PATTERNS, such as 'blind-*'."""
    cases, floors = read_cases(), read_floors()
    chosen = [case for case in cases if any(fnmatch(case.name, p) for p in patterns or ["*"])]
    if not chosen:
        raise click.UsageError("no case matches")
    failures = 0
    click.echo(f"{'PSNR in dB':24} {'input':>6} {'result':>6} {'change':>6}")
    with TemporaryDirectory() as folder, parallel_config("loky", inner_max_num_threads=1):
        write_pictures(Path(folder))
        jobs = (delayed(attempt)(case, Path(folder)) for case in chosen)
        for case, scores in zip(chosen, Parallel(-1, return_as="generator")(jobs), strict=True):
            if isinstance(scores, CommandError):
                figures, problem = "", str(scores)
            else:
                recorded = floors.get(case.name)
                change = f"{scores[1] - MARGIN - recorded[1]:+6.2f}" if recorded else ""
                figures = f"{scores[0]:6.2f} {scores[1]:6.2f} {change}"
                problem = "" if rewrite else fault(scores, recorded)
                floors[case.name] = (scores[0], scores[1] - MARGIN)
            failures += bool(problem)
            click.echo(f"{case.name:24} {figures}" + (f"  FAILED: {problem}" if problem else ""))
    if rewrite:
        write_floors({case.name: floors[case.name] for case in cases if case.name in floors})
    click.echo(f"{failures} of {len(chosen)} cases failed")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
