"""Measure shadercache beside its peers, on one driver, in fresh processes.

The exit status is 1 if a target is missed, or if a runtime fails or gives a wrong output.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from bench.harness import Harness
from bench.machine import describe_machine
from bench.mesa import driver_variables
from bench.models import MODELS, RealModel, model_at
from bench.parts.arithmetic import arithmetic
from bench.parts.background import background
from bench.parts.catalogue import catalogue
from bench.parts.commands import commands
from bench.parts.compiles import compiles
from bench.parts.memory import memory
from bench.parts.speed import growth, speed
from bench.peers import peer_variables
from bench.report import tables
from bench.results import Results
from bench.schedule import Comparison, TrialError, measure

_DEFAULT_MODELS = ("selfie", "resnet18", "minilm", "ocr-detection")
_MODEL_PARTS = ("speed", "compiles", "arithmetic")
_PARTS = (*_MODEL_PARTS, "background", "commands", "catalogue", "growth", "memory")


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if len({model.name for model in options.models}) < len(options.models):
        parser.error("two of the models have the same name")
    variables = driver_variables(options.mesa) | peer_variables()
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        harness = Harness(Path(scratch), variables)
        try:
            results = Results(describe_machine(harness))
        except TrialError as error:
            parser.error(str(error))
        comparisons = _comparisons(harness, options, results.setup.default_backend)
        for _ in measure(comparisons, results, options.repeats, 60 * options.minutes):
            results.write(options.output)  # now, so that an interruption loses one trial

    console = Console(highlight=False, width=None if sys.stdout.isatty() else 140)
    found = [table for table in tables(results).values() if table.measured_rows()]
    console.print(*(table.rich() for table in found))
    misses, failures = sum(table.misses() for table in found), len(results.failures())
    print(f"Targets missed: {misses}. Failures: {failures}. Wrote {options.output}")
    return 1 if misses or failures else 0


def _comparisons(
    harness: Harness, options: argparse.Namespace, backend: str
) -> Sequence[Comparison]:
    models = options.models or [MODELS[name] for name in _DEFAULT_MODELS]
    if shape := options.shape:
        models = [replace(model, timed=((shape,),), shapes=(shape,)) for model in models]
    parts = {
        "speed": speed(harness, models, backend),
        "compiles": compiles(harness, models),
        "arithmetic": arithmetic(harness, models),
        "background": background(harness, models),
        "commands": commands(harness),
        "catalogue": catalogue(harness),
        "growth": growth(harness, backend),
        "memory": memory(harness, MODELS[options.sweep]),
    }
    chosen = options.part or (_MODEL_PARTS if options.models else _PARTS)
    return [comparison for name in _PARTS if name in chosen for comparison in parts[name]]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        type=_model,
        metavar="MODEL",
        help=f"an ONNX file, or one of {', '.join(MODELS)} (default: {', '.join(_DEFAULT_MODELS)})",
    )
    parser.add_argument(
        "--part",
        action="append",
        choices=_PARTS,
        help=f"may be repeated (default: all or, with a MODEL, {', '.join(_MODEL_PARTS)})",
    )
    parser.add_argument(
        "--shape",
        type=lambda sizes: tuple(map(_positive, sizes.split(","))),
        help="the only shape to give a model's first input, such as 1,16000",
    )
    parser.add_argument(
        "--sweep",
        choices=[name for name, model in MODELS.items() if model.sizes],
        default="ocr-orientation",
        help="the model to run at 1,000 shapes (default: %(default)s, the quickest)",
    )
    parser.add_argument(
        "--mesa",
        metavar="PREFIX",
        help='where Mesa 26 is, or "system" for the driver of this machine '
        "(default: install Mesa 26 with micromamba, once)",
    )
    parser.add_argument(
        "--repeats",
        type=_positive,
        default=3,
        help="rounds; the long parts run in every third (default: %(default)s)",
    )
    parser.add_argument(
        "--minutes",
        type=_positive,
        default=11,
        help="repeat nothing that would end later than this (default: %(default)s)",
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
    try:
        return model_at(Path(argument))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _positive(argument: str) -> int:
    if not argument.isdecimal() or int(argument) < 1:
        raise argparse.ArgumentTypeError(f"{argument!r} is not a whole number, 1 or more")
    return int(argument)


if __name__ == "__main__":
    sys.exit(main())
