"""`verify`, which compares a model's outputs on a GPU with those on the CPU."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from shadercache.backends import open_backend
from shadercache.cache import CacheDir
from shadercache.device import BackendChoice, Device
from shadercache.errors import DeviceError, ShaderCacheError
from shadercache.graph import Array, Graph, ModelSource, TensorInfo, read_model
from shadercache.graph.element_types import code_of
from shadercache.graph.origins import origins_of
from shadercache.graph.reading import is_tflite, locate
from shadercache.planner.elements import HALF
from shadercache.planner.preparing import prepare
from shadercache.runtime.inputs import Inputs, checked_inputs
from shadercache.runtime.loading import load
from shadercache.system.pipes import drain_if_pipe
from shadercache.tools.sample_inputs import seeded_inputs
from shadercache.tools.verify.comparing import (
    Comparison,
    compare,
    is_dwarfed,
    is_nearly_constant,
)
from shadercache.tools.verify.locating import Divergence, locate_divergence
from shadercache.tools.verify.reference import reference_values, run_on_cpu

# The CPU rounds a half or a quantised value after every node, and a GPU only where it must.
_FLOAT_TOLERANCE, _HALF_TOLERANCE, _QUANTISED_TOLERANCE = 1e-3, 1e-2, 1e-1
_QUANTISING = re.compile("Quantize|QLinear")  # but not DequantizeLinear, which rounds nothing
_RANDOM = ("Random", "Bernoulli", "Multinomial")


@dataclass(frozen=True)
class Verification:
    """One model on one device, beside the CPU `reference`.

    Attributes:
        digest: The SHA-256 of the model.
        inputs: What it ran on.
        outputs: For each, its `error`, what is `allowed`, and whether it `matches`.
        divergence: On a mismatch, the first `nodes` that differ, their `ops` and `programs`.
            If it is `amplified`, they are sound, and the model magnifies rounding there.
        warnings: Why the result may say less than it seems to.
    """

    model: str
    digest: str
    device: Device
    reference: Device
    tolerance: float
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[Comparison, ...]
    divergence: Divergence | None
    warnings: tuple[str, ...]

    @property
    def matches(self) -> bool:
        return all(output.matches for output in self.outputs)

    def __bool__(self) -> bool:
        return self.matches


def verify(
    model: ModelSource,
    inputs: Inputs | Callable[[Sequence[TensorInfo]], Inputs] | None = None,
    *,
    backend: BackendChoice | None = None,
    device: Device | str | None = None,
    cache_dir: CacheDir = None,
    workers: int | None = None,
    progress: bool = True,
    tolerance: float | None = None,
) -> Verification:
    """Run a model on a GPU and on the CPU, and compare. It needs the extra `cpu`.

    Args:
        inputs: As `run` takes them, or a function that makes them from `Model.inputs`.
            By default they are seeded random ones.
        tolerance: The error allowed, as a share of the reference's largest magnitude. By default
            0.001, but 0.01 for a float16 model and 0.1 for a quantised one.

    The other arguments are those of `load`.
    """
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise ValueError(f"tolerance must be a finite number, 0 or more, not {tolerance!r}")
    model = drain_if_pipe(model)
    graph = read_model(model)
    source = seeded_inputs if inputs is None else inputs
    given = source(graph.inputs) if callable(source) else source
    arrays = checked_inputs(given, graph.inputs, graph.fixed_inputs)
    rounds = any(_QUANTISING.search(node.op) for node in graph.nodes)
    quantised = rounds or _has_stored_integers(model)
    tolerance = _default_tolerance(graph, quantised) if tolerance is None else tolerance
    comparing = partial(compare, tolerance=tolerance, quantised=quantised)

    reference = run_on_cpu(model, arrays)
    with load(
        model,
        backend=backend,
        device=device,
        cache_dir=cache_dir,
        workers=workers,
        progress=progress,
        fallback="none",
    ) as loaded:
        if loaded.device.backend == "cpu":
            raise DeviceError('verify compares a GPU with the CPU, so its backend cannot be "cpu"')
        actual = loaded.run(arrays)
        outputs = tuple(comparing(name, y, reference[name]) for name, y in actual.items())
        wrong = [output.name for output in outputs if not output.matches]
        profile = loaded.profile(arrays) if wrong else None

    divergence, warnings = None, [*_warnings(graph, reference, outputs)]
    if wrong and inputs is None:
        warnings.append("the inputs were made up, and may not suit the model; give real ones")
    if profile:
        try:
            cpu = reference_values(model)
            target = open_backend(profile.device.backend, profile.device).target
            prepared = prepare(graph, target)
            divergence = locate_divergence(prepared, profile, cpu, arrays, wrong, comparing)
        except ShaderCacheError as error:
            warnings.append(f"the first node that differs could not be found: {error}")
    return Verification(
        graph.name,
        graph.digest,
        actual.device,
        reference.device,
        tolerance,
        tuple(TensorInfo(name, x.dtype, x.shape) for name, x in arrays.items()),
        outputs,
        divergence,
        tuple(warnings),
    )


def _has_stored_integers(model: ModelSource) -> bool:
    """Whether a TFLite file has quantised tensors, of which our graph keeps no trace."""
    source, _ = locate(model)
    if not is_tflite(source):
        return False
    from shadercache.graph.tflite.file import File

    content = source if isinstance(source, bytes) else source.read_bytes()
    operands = (x for each in File(content).operators() for x in (*each.inputs, *each.outputs))
    return any(tensor and tensor.quantisation for tensor in operands)


def _default_tolerance(graph: Graph, quantised: bool) -> float:
    if quantised:
        return _QUANTISED_TOLERANCE
    halved = any(x.dtype == HALF for x in (*graph.inputs, *graph.outputs)) or any(
        node.op == "Cast" and node.attributes.get("to") == code_of(HALF) for node in graph.nodes
    )
    return _HALF_TOLERANCE if halved else _FLOAT_TOLERANCE


def _warnings(
    graph: Graph, reference: Mapping[str, Array], outputs: Sequence[Comparison]
) -> Iterator[str]:
    for output in outputs:
        name, y = output.name, reference[output.name]
        if is_nearly_constant(y):
            what = "zero" if y.size == 1 and math.isfinite(y.item()) else "constant"
            yield (
                f"the reference for {name!r} is nearly {what}, so a match says little; "
                "give real inputs"
            )
        elif is_dwarfed(y, output.allowed):
            yield (
                f"the largest values of {name!r} allow an error of {output.allowed:.2g}, which "
                "hides any in its small ones, so a match says little"
            )
    if random := [x for x in origins_of(*graph.nodes) if x.op.startswith(_RANDOM)]:
        yield f"the {random[0].op} node {random[0].name!r} draws other numbers on each device"
