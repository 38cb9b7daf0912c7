"""The operators that call other subgraphs of the file."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from shadercache.graph.tflite.builder import Builder, Value
from shadercache.graph.tflite.builtins import Unsupported
from shadercache.graph.tflite.file import File, Operator
from shadercache.graph.tflite.tensors import Tensor

Call = Callable[[File, Sequence[Value]], list[Value]]
"""Adds a subgraph's nodes on these operands, and returns its outputs."""


def _composite(
    _: Builder, operator: Operator, operands: Sequence[Value], file: File, call: Call
) -> list[Value]:
    """Whatever its name and attributes, a composite means what its decomposition computes."""
    decomposition = file.subgraph(operator.options["decomposition_subgraph_index"])
    _check_alike([x.tensor for x in operands], decomposition.inputs)
    _check_alike(decomposition.outputs, operator.outputs)
    return _as_outputs(call(decomposition, operands), operator)


CALLING = {"STABLEHLO_COMPOSITE": _composite}


def _as_outputs(values: Sequence[Value], operator: Operator) -> list[Value]:
    return [replace(x, tensor=tensor) for x, tensor in zip(values, operator.outputs, strict=True)]


def _check_alike(sources: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
    """LiteRT copies the stored numbers from each source to its target."""
    if len(sources) != len(targets):
        raise ValueError(f"it passes {len(sources)} tensors where {len(targets)} are wanted")
    for source, target in zip(sources, targets, strict=True):
        if obstacle := source.obstacle or target.obstacle:
            raise Unsupported(obstacle)
        if source.dtype != target.dtype:
            raise ValueError(f"it passes {source.dtype} to a tensor of {target.dtype}")
        scale = source.quantisation
        if not scale.equals(target.quantisation) if scale else target.quantisation:
            raise Unsupported("a change of scale")
