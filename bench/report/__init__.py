"""Results as tables and a chart, for the terminal and for the docs."""

from bench.report import figures, targets
from bench.report.table import Table
from bench.results import Results

_TABLES = {
    "setup": figures.setup,
    "times": figures.times,
    "ideas": figures.ideas,
    "growth": figures.growth,
    "arithmetic": figures.arithmetic,
    "programs": figures.programs,
    "speed targets": targets.speed_targets,
    "compile targets": targets.compile_targets,
    "background targets": targets.background_targets,
    "other targets": targets.other_targets,
    "failures": figures.failures,
}


def tables(results: Results) -> dict[str, Table]:
    """By the name of its marker in the docs. One with nothing measured has no rows."""
    return {name: make(results) for name, make in _TABLES.items()}
