"""Write the benchmark's results into the tables and the chart of docs/performance.md."""

import argparse
import re
import sys
from pathlib import Path

from bench.report import tables
from bench.report.chart import draw
from bench.results import Results

_PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
_FOR_THE_TERMINAL = ("programs", "tiles")


def publish(results: Results, page: Path) -> None:
    """Replace the tables of the parts that were run, and the chart beside the page."""
    if results.setup.kind == "rehearsal":
        raise ValueError("a rehearsal's times say nothing about a GPU, and are not published")
    text = page.read_text(encoding="utf-8")
    for name, table in tables(results).items():
        if name in _FOR_THE_TERMINAL:
            continue
        opening = f"<!-- table: {name} -->\n"
        place = re.search(rf"{opening}((?:(?!<!--).)*)<!-- end -->", text, re.DOTALL)
        if place is None:
            raise ValueError(f"{page} lacks {opening.strip()} or the <!-- end --> after it")
        content = f"\n{table.markdown()}\n\n" if table.measured_rows() else ""
        text = text[: place.start(1)] + content + text[place.end(1) :]
    if results.setup.kind == "software" and results.subjects("speed"):
        draw(results, page.with_suffix(".svg"))
    page.write_text(text, encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.publish", description=__doc__)
    parser.add_argument(
        "results",
        nargs="*",
        type=Path,
        default=[Path("build/bench.json")],
        metavar="JSON",
        help="from `python -m bench`; a later file's figures replace an earlier one's "
        "(default: build/bench.json)",
    )
    parser.add_argument("--page", type=Path, default=_PAGE, help="another page with the markers")
    options = parser.parse_args()
    try:
        publish(Results.read(options.results), options.page)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"Wrote {options.page}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
