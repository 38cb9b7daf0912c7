"""Print a model's launches by program, and the host's times, on AMD's driver with no GPU.

That driver executes nothing, so a run's time is the host's alone. Times are in milliseconds.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.baseline import copy_baseline
from bench.drivers import amd_variables
from bench.harness import Harness
from bench.models import RealModel, llama, model_at
from bench.models.architectures import DECODER, NAMED
from bench.models.reference import Reference
from bench.probes.host import time_host
from bench.probes.runtimes import BACKENDS


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.launches", description=__doc__)
    names = ", ".join(NAMED)
    parser.add_argument("models", nargs="+", metavar="MODEL", help=f"a file, or one of {names}")
    parser.add_argument("--backend", choices=BACKENDS, default="wgpu")
    parser.add_argument("--checkout", metavar="PATH_OR_COMMIT", help="measure that shadercache")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        harness = Harness(Path(scratch), amd_variables())
        try:
            models = [NAMED.get(name) or _model_at(Path(name)) for name in options.models]
            if options.checkout:
                harness = harness.on_checkout(copy_baseline(options.checkout, harness.folder()))
        except ValueError as error:
            parser.error(str(error))
        for model in models:
            inputs = harness.saved(model.inputs(model.timed[-1][0]))
            caches = harness.kept_caches(options.backend)
            found = harness.call(caches, time_host, options.backend, model.fetch(), inputs)
            print(f"{model.name}: {model.fetch()}")
            for name, figure in found["figures"].items():
                print(f"  {figure:9.4g}  {name}")
            for name, count in sorted(found["programs"].items(), key=lambda item: -item[1]):
                print(f"  {count:9}  x {name}")


def _model_at(path: Path) -> RealModel:
    """Any file, or an export of the decoder that has its inputs."""
    names = {each.name for each in Reference(path).inputs}
    step = partial(llama.step_inputs, layers=len(names) // 2 - 1)
    if names == step((1, 1)).keys() and "past_key_values.0.key" in names:
        return replace(DECODER, name=path.name, fetch=path.resolve, inputs=step)
    return model_at(path)


if __name__ == "__main__":
    main()
