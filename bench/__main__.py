"""Measure shadercache beside its peers and an earlier commit, in fresh processes.

The exit status is 1 if a target is missed, or if a runtime fails or gives a wrong output.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from bench import suites
from bench.baseline import RELEASE
from bench.harness import Harness
from bench.machine import describe_machine
from bench.mesa import driver_variables
from bench.models import MODELS, RealModel, model_at
from bench.models.architectures import NAMED
from bench.peers import find_peers, install_peers, peer_variables
from bench.report import tables
from bench.results import Kind, Results
from bench.schedule import Comparison, TrialError, measure

_ALLOW_SOFTWARE = {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}
_VARIABLES: dict[Kind, dict[str, str]] = {
    "software": _ALLOW_SOFTWARE,
    "hardware": {"SHADERCACHE_DEVICE": "hardware"},
    "rehearsal": {"SHADERCACHE_KERNELS": "hardware", **_ALLOW_SOFTWARE},
}


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        try:
            results, comparisons = _plan(options, Path(scratch))
        except (TrialError, ValueError) as error:
            parser.error(str(error))
        minutes = options.minutes or (11 if options.device == "software" else 5)
        for _ in measure(comparisons, results, options.repeats, 60 * minutes):
            results.write(options.output)  # now, so that an interruption loses one trial

    console = Console(highlight=False, width=None if sys.stdout.isatty() else 180)
    found = [table for table in tables(results).values() if table.measured_rows()]
    console.print(*(table.rich() for table in found))
    misses, failures = sum(table.misses() for table in found), len(results.failures())
    print(f"Targets missed: {misses}. Failures: {failures}. Wrote {options.output}")
    if options.device == "rehearsal":
        print("A rehearsal's times say nothing about a GPU, so only its failures count.")
        return 1 if failures else 0
    return 1 if misses or failures else 0


def _plan(options: argparse.Namespace, scratch: Path) -> tuple[Results, list[Comparison]]:
    models, on_software = _models(options), options.device == "software"
    driver = driver_variables(options.mesa or (None if on_software else "system"))
    if on_software:
        install_peers()
    harness = Harness(scratch, driver | peer_variables() | _VARIABLES[options.device])
    setup = describe_machine(harness, options.device, options.baseline)
    usual: Sequence[str]
    if on_software:
        suite = suites.software_suite(harness, setup, models, MODELS[options.sweep])
        usual = suites.MODEL_PARTS if models else suites.SOFTWARE_PARTS
    else:
        suite = suites.hardware_suite(harness, setup, models, find_peers(harness))
        usual = suites.HARDWARE_PARTS
    parts = dict.fromkeys(options.part or usual)
    if unknown := [name for name in parts if name not in suite]:
        raise ValueError(
            f"--device {options.device} has no part {unknown[0]!r}, only {', '.join(suite)}"
        )
    return Results(setup), [comparison for name in parts for comparison in suite[name]()]


def _models(options: argparse.Namespace) -> Sequence[RealModel]:
    if len({model.name for model in options.models}) < len(options.models):
        raise ValueError("two of the models have the same name")
    if not (shape := options.shape):
        return list(options.models)
    if not options.models:
        raise ValueError("--shape needs a MODEL")
    return [replace(model, timed=((shape,),), shapes=(shape,)) for model in options.models]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        type=_model,
        metavar="MODEL",
        help=f"an ONNX file, or one of {', '.join(NAMED)} (default: those that suit the device)",
    )
    parser.add_argument(
        "--device",
        choices=list(_VARIABLES),
        default="software",
        help="Mesa's software drivers (the default); this machine's GPU, with no network; or a "
        "rehearsal of that on any driver, with small models",
    )
    parser.add_argument(
        "--part",
        action="append",
        help=f"may be repeated. In software: {', '.join(suites.SOFTWARE_PARTS)} (default: all or, "
        f"with a MODEL, the first three). On hardware: {', '.join(suites.HARDWARE_PARTS)} (the "
        "default), and tiles, which times every tiling over a range of products",
    )
    parser.add_argument(
        "--baseline",
        default=RELEASE,
        metavar="PATH_OR_COMMIT",
        help="the shadercache that the parts host and regression compare with "
        "(default: %(default)s)",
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
        help='where Mesa 26 is, or "system" for the drivers of this machine '
        "(default in software: install Mesa 26 with micromamba, once)",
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
        help="repeat nothing that would end later than this (default: 11, or 5 on hardware)",
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("build/bench.json"),
        help="the JSON file to write (default: %(default)s)",
    )
    return parser


def _model(argument: str) -> RealModel:
    if argument in NAMED:
        return NAMED[argument]
    if not Path(argument).is_file():
        names = ", ".join(NAMED)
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
