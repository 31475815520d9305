"""Time and peak memory of each case, by size and by route."""

from benchmarks.cases import CASES
from benchmarks.measure import CommandError, print_header, print_row, run
from benchmarks.scenes import Inputs

# Megapixels: width, height, and the pictures in a folder.
SIZES = {"0.07": (300, 232, 8), "0.5": (864, 576, 4), "3": (2000, 1500, 2), "24": (6000, 4000, 2)}
ROUTES = ("file", "folder", "api")


def _cell(name, inputs, route):
    case, folder = CASES[name], inputs.folder()
    if route not in case.routes:
        return ""
    try:
        usage = run("benchmarks.cases", name, folder) if route == "api" else case.run(folder, route)
    except CommandError as error:
        return f"FAILED, {error}"
    seconds = float(usage.output.split()[-1]) if route == "api" else usage.seconds
    return f"{seconds / (inputs.count if route == 'folder' else 1):.2f} s, {usage.gigabytes:.2f} GB"


def _inputs(name, size):
    width, height, count = SIZES[size]
    case = CASES[name]
    return Inputs(width, height, blur=case.blur, count=1 if case.burst else count, burst=case.burst)


def speed(names, sizes, routes):
    """Prints seconds per picture. Returns whether every case ran."""
    print_header("Case", "MP", *routes)
    all_ran = True
    for name in names:
        _cell(name, _inputs(name, "0.07"), "file")  # fills numba's and the system's caches
        for size in sizes:
            if float(size) <= CASES[name].max_megapixels:
                cells = [_cell(name, _inputs(name, size), route) for route in routes]
                print_row(name, size, *cells)
                all_ran &= not any(cell.startswith("FAILED") for cell in cells)
    return all_ran
