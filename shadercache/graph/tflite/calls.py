"""The operators that call other subgraphs of the file."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from shadercache.graph.loops import Turn, write_loop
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


def _if(
    g: Builder, operator: Operator, operands: Sequence[Value], file: File, call: Call
) -> list[Value]:
    """Both branches are written between `Switch` and `Merge` nodes, as those of ONNX's `If` are."""
    condition, *given = operands

    def results(option: str, when: int) -> list[str]:
        branch = file.subgraph(operator.options[option])
        _check_alike([x.tensor for x in given], branch.inputs)
        _check_alike(branch.outputs, operator.outputs)
        switched = [
            replace(x, name=g("Switch", x.name, condition, when=when)) if x.constant is None else x
            for x in given
        ]
        return list(map(g.name_of, call(branch, switched)))

    choices = zip(results("then_subgraph_index", 1), results("else_subgraph_index", 0), strict=True)
    merged = [g("Merge", *pair, condition) for pair in choices]
    return list(map(Value, merged, operator.outputs))


def _while(
    g: Builder, operator: Operator, operands: Sequence[Value], file: File, call: Call
) -> list[Value]:
    """The condition is written twice: before the loop, and at the end of its body."""
    condition = file.subgraph(operator.options["cond_subgraph_index"])
    body = file.subgraph(operator.options["body_subgraph_index"])
    for tensors in (condition.inputs, body.inputs, body.outputs, operator.outputs):
        _check_alike([x.tensor for x in operands], tensors)
    if len(condition.outputs) != 1:
        raise ValueError(f"its condition has {len(condition.outputs)} outputs")
    # Converters pass weights in as carried values. Left outside the loop, they stay constants.
    changing = [at for at, tensor in enumerate(body.inputs) if body.outputs[at] is not tensor]

    def carried_of(values: Sequence[Value]) -> list[str]:
        return [g.name_of(values[at]) for at in changing]

    def with_carried(names: Sequence[str]) -> list[Value]:
        new = dict(zip(changing, names, strict=True))
        return [Value(new[at], x.tensor) if at in new else x for at, x in enumerate(operands)]

    def holds(values: Sequence[Value]) -> str:
        return g.name_of(call(condition, values)[0])

    def turn(_: str, carried: list[str]) -> Turn:
        with g.subgraph():
            carried_on = carried_of(call(body, with_carried(carried)))
            return Turn(holds(with_carried(carried_on)), carried_on)

    final = write_loop(g, "", holds(operands), carried_of(operands), turn)
    return _as_outputs(with_carried(final), operator)


CALLING = {"IF": _if, "STABLEHLO_COMPOSITE": _composite, "WHILE": _while}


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
