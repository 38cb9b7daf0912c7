"""What weights of fewer bits cost in space and in time."""

from itertools import product

from bench.parts.case import of_baseline
from bench.parts.weights import TIMED
from bench.probes.runtimes import BACKENDS
from bench.report.table import Cell, Table, Verdict, at_most
from bench.results import Results

_MOST_SIZE, _MOST_TIME = 1.2, 1.15


def weight_targets(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for form, backend in product(results.subjects("weights"), BACKENDS):
        if found := results.medians("weights", form, backend):
            now = found["programs"]
            before = results.medians("weights", form, of_baseline(backend)).get("programs")
            programs = Verdict(f"{before:g} to {now:g}", now <= before) if before else now
            sizes = [at_most(found[x] / found["file"], _MOST_SIZE) for x in ("cache", "device")]
            times = [at_most(found.get(x), _MOST_TIME) for x in TIMED]
            rows.append([form, backend, found["file"] / 1e6, *sizes, *times, programs])
    caption = (
        f"MiniLM as ONNX Runtime's tools write it: sizes over the file's (at most {_MOST_SIZE}), "
        f"times over float32's (at most {_MOST_TIME}), and programs, from {results.setup.baseline}."
    )
    header = ["Weights", "Backend", "File, MB", "Cache", "Device", *TIMED, "Programs"]
    return Table(caption, header, rows, labels=2)
