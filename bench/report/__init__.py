"""Results as tables and a chart, for the terminal and for the docs."""

from dataclasses import replace

from bench.report import baseline, figures, hardware, loading, targets, weights
from bench.report.table import Table
from bench.results import Results

# For each: the function that makes it, and the part that it shows, if only one.
_SOFTWARE = {
    "setup": (figures.setup, ""),
    "times": (figures.times, "speed"),
    "growth": (figures.growth, "growth"),
    "arithmetic": (figures.arithmetic, "arithmetic"),
    "programs": (figures.programs, "catalogue"),
    "speed targets": (targets.speed_targets, "speed"),
    "chat targets": (targets.chat_targets, "chat"),
    "weight targets": (weights.weight_targets, "weights"),
    "compile targets": (targets.compile_targets, "compiles"),
    "background targets": (targets.background_targets, "background"),
    "frame targets": (targets.frame_targets, "frames"),
    "catalogue targets": (targets.catalogue_targets, "catalogue"),
    "memory targets": (targets.memory_targets, "memory"),
    "command targets": (targets.command_targets, "commands"),
    "load targets": (loading.load_targets, "load"),
    "host targets": (baseline.host_targets, "host"),
    "register targets": (baseline.register_targets, "registers"),
    "regression targets": (baseline.regression_targets, "regression"),
    "failures": (figures.failures, ""),
}
_HARDWARE = {
    "gpu setup": (figures.setup, ""),
    "gpu times": (hardware.times, "speed"),
    "gpu targets": (hardware.speed_targets, "speed"),
    "gpu warm starts": (hardware.warm_starts, "speed"),
    "gpu load targets": (loading.load_targets, "load"),
    "gpu products": (hardware.large_products, "products"),
    "tiles": (hardware.tiles, "tiles"),
    "gpu failures": (figures.failures, ""),
}


def tables(results: Results) -> dict[str, Table]:
    """Return those whose part was run, by the name of the marker in the docs."""
    makers = _SOFTWARE if results.setup.kind == "software" else _HARDWARE
    return {
        name: _with_provenance(make(results), results, part) if part else make(results)
        for name, (make, part) in makers.items()
        if not part or results.subjects(part)
    }


def _with_provenance(table: Table, results: Results, part: str) -> Table:
    """Parts can be published separately, so each table names its own commit."""
    counts = " or ".join(map(str, sorted(results.sample_counts(part)))) or "none"
    note = f"At commit {results.setup.commit}; samples in a median: {counts}."
    return replace(table, caption=f"{table.caption} {note}")
