"""Whole commands beside those of another installed version, taking turns in one run."""

from statistics import median

from benchmarks.cases import CASES
from benchmarks.measure import OUTPUT, CommandError, print_header, print_row, run
from benchmarks.scenes import Inputs

SMALL, VGA = Inputs(300, 232), Inputs(640, 480)
COLOUR_3MP, COLOUR_24MP = Inputs(2000, 1500), Inputs(6000, 4000)
# The case, its pictures, and how many times as fast as version 0.1.0 it is meant to be.
WORK = {
    "blind-800": ("blind-gradient", Inputs(800, 800, grey=True), 2),
    "blind-3mp": ("blind-gradient", COLOUR_3MP, 2.5),
    "blind-24mp": ("blind-gradient", COLOUR_24MP, 2.5),
    "nonblind-3mp": ("nonblind-learned", COLOUR_3MP, 2.5),
    "nonblind-24mp": ("nonblind-learned", COLOUR_24MP, 2.5),
    "nonuniform-3mp": ("blind-nonuniform", Inputs(2000, 1500, blur="roll"), 2.5),
    "pair-vga": ("pair-fusion", VGA, 1.5),
    "pair-24mp": ("pair-fusion", COLOUR_24MP, 1.5),
}
COLUMNS = ("Baseline, s", "This, s", "Ratio")


def versus(program, names, repeats):
    """Prints the median seconds. Returns whether every ratio met its aim."""
    print_header("Work", *COLUMNS, "Aim", "Baseline, GB", "This, GB")
    all_met = True
    for name in names:
        case, inputs, aim = WORK[name]
        for each in (program, None):  # fills the system's caches
            CASES[case].run(SMALL.folder(), program=each)
        runs = [
            [CASES[case].run(inputs.folder(), program=each) for each in (program, None)]
            for _ in range(repeats)
        ]
        theirs, ours = (median(usage.seconds for usage in side) for side in zip(*runs, strict=True))
        memory = (f"{usage.gigabytes:.2f}" for usage in runs[0])
        print_row(name, f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.2f}", aim, *memory)
        all_met &= theirs / ours >= aim
    return all_met


def versus_on_photographs(program, folder):
    """`blind-deblur` on each file. Leaving one alone is quick, and is not compared."""
    print_header("Photograph", *COLUMNS)
    for path in sorted(path for path in folder.iterdir() if path.is_file()):
        theirs, ours = (_deblurring_seconds(path, each) for each in (program, None))
        cells = (f"{seconds:.2f}" if seconds else "not deblurred" for seconds in (theirs, ours))
        print_row(path.name, *cells, f"{theirs / ours:.2f}" if theirs and ours else "")


def _deblurring_seconds(path, program):
    try:
        usage = run("deblur_cli", "blind-deblur", path, "-o", OUTPUT, "--json", program=program)
    except CommandError:
        return None
    return usage.seconds if '"deblurred"' in usage.output else None
