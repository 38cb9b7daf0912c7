"""A table of figures, and its two forms."""

from collections.abc import Sequence
from dataclasses import dataclass

import rich.table
from rich import box
from rich.text import Text


@dataclass(frozen=True)
class Verdict:
    """A figure that has a target."""

    text: str
    met: bool


Cell = str | float | Verdict | None
"""None is a figure that was not measured."""


@dataclass(frozen=True)
class Table:
    """Its first `labels` columns say what a row is, and the others hold its figures."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1

    def measured_rows(self) -> list[Sequence[Cell]]:
        return [row for row in self.rows if set(row[self.labels :]) != {None}]

    def misses(self) -> int:
        return sum(_missed(cell) for row in self.rows for cell in row)

    def markdown(self) -> str:
        rule = ["---" if i < self.labels else "--:" for i in range(len(self.header))]
        body = [[_markdown(cell) for cell in row] for row in self.measured_rows()]
        lines = [f"| {' | '.join(row)} |" for row in (map(_markdown, self.header), rule, *body)]
        return "\n".join([self.caption, "", *lines])

    def rich(self) -> rich.table.Table:
        table = rich.table.Table(title=Text(self.caption), title_justify="left", box=box.SIMPLE)
        for i, title in enumerate(self.header):
            table.add_column(Text(title), justify="left" if i < self.labels else "right")
        for row in self.measured_rows():
            table.add_row(*(Text(_text(cell), "red" if _missed(cell) else "") for cell in row))
        return table


def number(value: float) -> str:
    """Whole, unless that would leave fewer than two digits that mean something."""
    return f"{value:,.0f}" if value >= 10 or value == int(value) else f"{value:.1f}"


def quotient(figure: float | None, by: float | None) -> float | None:
    return None if figure is None or not by else figure / by


def at_most(value: float | None, most: float, style: str = ".2f") -> Verdict | None:
    return None if value is None else Verdict(format(value, style), value <= most)


def _missed(cell: Cell) -> bool:
    return isinstance(cell, Verdict) and not cell.met


def _text(cell: Cell) -> str:
    match cell:
        case None:
            return "-"
        case str():
            return cell
        case Verdict(text, met):
            return text if met else f"{text} missed"
        case _:
            return number(cell)


def _markdown(cell: Cell) -> str:
    text = _text(cell).replace("|", r"\|")
    return f"**{text}**" if _missed(cell) else text
