"""A cold `load` against its targets."""

from bench.parts.loading import DEFAULT, MESA_IN_SOFTWARE, SERIAL
from bench.report.table import Cell, Table, Verdict, at_most
from bench.results import Results

_MOST_OF_SERIAL = 1.1
_SPARE_MS = 150


def load_targets(results: Results) -> Table:
    """On a GPU, a cold load is also held to a warm one plus its slowest program."""
    header = ["Model and driver", "At most", "Default", f"`{SERIAL}`", "Ratio", "Warm"]
    on_gpu = results.setup.kind != "software"
    rows: list[list[Cell]] = []
    for subject in results.subjects("load"):
        default, serial = (results.medians("load", subject, name) for name in (DEFAULT, SERIAL))
        if not (default and serial):
            continue
        cold, warm = default["load"], default["warm load"]
        # There, workers exist only to be quicker.
        most = 1.0 if subject.endswith(tuple(MESA_IN_SOFTWARE.values())) else _MOST_OF_SERIAL
        row: list[Cell] = [subject, str(most), cold, serial["load"]]
        row += [at_most(cold / serial["load"], most), warm]
        if on_gpu:
            allowed = serial["slowest program"] + _SPARE_MS
            row.append(Verdict(f"{cold - warm:,.0f} of {allowed:,.0f}", cold - warm <= allowed))
        rows.append(row)
    header += [f"Cold less warm, of the slowest program + {_SPARE_MS}"] * on_gpu
    return Table("Milliseconds of a cold `load`.", header, rows, labels=2)
