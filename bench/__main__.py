"""Measure shadercache beside ONNX Runtime WebGPU, on one driver, in fresh processes.

A start runs from the start of the process to its first result. The exit status is 1 if a target
is missed, or if a backend fails or gives a wrong output.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from rich.console import Console

from bench.measuring import Bench, Case
from bench.mesa import driver_variables
from bench.models import MODELS, RealModel, model_at
from bench.report import show, show_devices, write_json
from bench.sides import BACKENDS
from bench.targets import rows_of


def main() -> int:
    options = _parser().parse_args()
    driver = driver_variables(options.mesa)
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 100)
    cases = []
    with tempfile.TemporaryDirectory(prefix="shadercache-bench-") as scratch:
        bench = Bench(Path(scratch), driver, options.repeats)
        for model in options.models or MODELS.values():
            print(f"Measuring {model.name}", file=sys.stderr)
            for case in bench.measure(model):
                show(case, console)
                cases.append(case)
                write_json(cases, options.output)  # now, so that an interruption loses little
    show_devices(cases, console)
    console.print(f"Wrote {options.output}", markup=False)
    return 0 if all(map(_passed, cases)) else 1


def _passed(case: Case) -> bool:
    ran = all(backend in case.medians for backend in BACKENDS)
    return ran and all(met for row in rows_of(case) for met in row.met.values())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        type=_model,
        metavar="MODEL",
        help=f"an ONNX file, or one of {', '.join(MODELS)} (default: all of those)",
    )
    parser.add_argument(
        "--mesa",
        metavar="PREFIX",
        help='where Mesa 26 is, or "system" for the driver of this machine '
        "(default: install Mesa 26 with micromamba, once)",
    )
    parser.add_argument(
        "--repeats", type=_positive, default=3, help="processes for each median (default: 3)"
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("build/bench.json"),
        help="the JSON file to write (default: %(default)s)",
    )
    return parser


def _model(argument: str) -> RealModel:
    if argument in MODELS:
        return MODELS[argument]
    if not Path(argument).is_file():
        names = ", ".join(MODELS)
        raise argparse.ArgumentTypeError(f"{argument!r} is neither a file nor one of {names}")
    return model_at(Path(argument))


def _positive(argument: str) -> int:
    if not argument.isdecimal() or int(argument) < 1:
        raise argparse.ArgumentTypeError(f"{argument!r} is not a whole number, 1 or more")
    return int(argument)


if __name__ == "__main__":
    sys.exit(main())
