"""What --debug-dir writes."""

from pathlib import Path

from deblur_cli.core.arrays import Array
from deblur_cli.files.disk import write_bytes
from deblur_cli.files.flow import encode_flow
from deblur_cli.report.plots import flow_colours, line_charts, png


def write_trace(folder: Path, name: str, values: Array, overwrite: bool = False) -> None:
    """Write an engine's intermediate result. The end of its name says what kind it is."""
    if name.endswith("flow"):
        write_bytes(folder / f"{name}.flo", encode_flow(values), overwrite)
        picture = png(flow_colours(values))
    elif name.endswith("energy"):
        rows = "".join(f"{step},{energy:.6g}\n" for step, energy in enumerate(values))
        write_bytes(folder / f"{name}.csv", f"em_round,energy\n{rows}".encode(), overwrite)
        picture = line_charts("EM round", {"Mean energy of a patch": {name: values.tolist()}})
    else:
        picture = png(values)
    write_bytes(folder / f"{name}.png", picture, overwrite)
