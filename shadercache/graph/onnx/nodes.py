"""From ONNX's nested nodes to one flat list.

A call is replaced by its function's body. Both branches of an `If` are kept: what a branch takes
from outside passes through a `Switch`, which has a value only if that branch is taken. A node that
reads something without a value is skipped, and a `Merge` picks the taken branch's result.
A loop's body is written once, between the two nodes that `graph/loops.py` describes.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from shadercache.errors import ModelError, UnsupportedModelError
from shadercache.graph.budget import Budget
from shadercache.graph.building import Builder
from shadercache.graph.limits import DEEPEST_NESTING, check_node_count, too_deep
from shadercache.graph.loops import END, START
from shadercache.graph.model import OPSETS, Node
from shadercache.graph.onnx.loops import LOOPING, NODES_PER_OPERAND, write_looping
from shadercache.graph.onnx.old_opsets import FIRST_MODERN, upgrade
from shadercache.graph.onnx.tensors import TensorReader, text

if TYPE_CHECKING:
    from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, OperatorSetIdProto

_STANDARD_DOMAINS = ("", "ai.onnx")
_BYTES_PER_NODE = 1024
"""Each call copies its nodes' names and lists, so a long node counts as several."""
_CONSTANT_TYPES = {
    "value": None,
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def opset_of(imports: Iterable["OperatorSetIdProto"], default: int = OPSETS[-1]) -> int:
    opset = max((x.version for x in imports if x.domain in _STANDARD_DOMAINS), default=default)
    if opset not in OPSETS:
        raise UnsupportedModelError(
            f"the model uses opset {opset}, and opsets {OPSETS[0]} to {OPSETS[-1]} are supported; "
            "convert it with onnx.version_converter"
        )
    return opset


@dataclass(frozen=True)
class _Scope:
    opset: int
    resolve: Callable[[str], str] = str
    """From a name as it is written here to its name in the flat graph."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """The attributes of the call whose body this is."""


class NodeReader:
    def __init__(
        self,
        built: Builder,
        tensors: TensorReader,
        budget: Budget,
        functions: Iterable["FunctionProto"] = (),
    ) -> None:
        self._built, self._tensors, self._budget = built, tensors, budget
        self._functions = {(each.domain, each.name, each.overload): each for each in functions}
        self._size_of_call = cache(lambda key, depth: self._size(self._functions[key].node, depth))

    def read_graph(self, graph: "GraphProto", opset: int, lifted: Mapping[int, memoryview]) -> None:
        self._budget.check_nodes(self._size(graph.node, depth=0))
        self._graph(graph, _Scope(opset), lifted)

    def read_call(self, call: Node, function: "FunctionProto") -> None:
        defaults = self.attributes(function.attribute_proto)
        given = dict.fromkeys(function.input, "") | dict(
            zip(function.input, call.inputs, strict=False)
        )
        resolve = self._with_locals(_outputs(function.node), given.get)
        opset = opset_of(function.opset_import, call.opset)
        scope = _Scope(opset, resolve, {**defaults, **call.attributes})
        for node in function.node:
            self._node(node, scope)
        for inner, outer in zip(function.output, call.outputs, strict=False):
            if outer:
                self._built.nodes.append(Node("Identity", (resolve(inner),), (outer,)))

    def attributes(
        self, attributes: Iterable["AttributeProto"], arguments: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        values = {}
        for each in attributes:
            if not each.ref_attr_name:
                values[text(each.name)] = self._value(each)
            elif arguments and each.ref_attr_name in arguments:
                values[each.name] = arguments[each.ref_attr_name]
        return values

    def _size(self, nodes: Sequence["NodeProto"], depth: int) -> int:
        """Count before writing anything out: a small file can describe a vast graph."""
        if depth > DEEPEST_NESTING:
            raise too_deep()
        size = len(nodes)
        check_node_count(size)
        for node in nodes:
            if self._functions and (key := _function_key(node)) in self._functions:
                size += self._size_of_call(key, depth + 1)
            elif node.op_type == "If" or node.op_type in LOOPING:
                size += sum(self._size(each.g.node, depth + 1) for each in node.attribute)
            if node.op_type in LOOPING:
                size += NODES_PER_OPERAND * (len(node.input) + len(node.output))
            if depth and not any(each.type in (each.TENSOR, each.GRAPH) for each in node.attribute):
                size += node.ByteSize() // _BYTES_PER_NODE
        check_node_count(size)
        return size

    def _graph(self, graph: "GraphProto", scope: _Scope, lifted: Mapping[int, memoryview]) -> None:
        if graph.sparse_initializer:
            raise UnsupportedModelError("the model has sparse initialisers; store them densely")
        for position, tensor in enumerate(graph.initializer):
            value = self._tensors.read(tensor, lifted.get(position))
            self._built.constants[scope.resolve(text(tensor.name))] = value
        for node in graph.node:
            self._node(node, scope)

    def _node(self, proto: "NodeProto", scope: _Scope) -> None:
        # Switches and the helpers of old operators were not counted ahead.
        self._budget.check_nodes(len(self._built.nodes))
        op = text(proto.op_type)
        op = op if proto.domain in _STANDARD_DOMAINS else f"{proto.domain}.{op}"
        node = Node(
            op if op.isascii() and op.isprintable() else repr(op),
            _resolved(proto.input, scope),
            _resolved(proto.output, scope),
            self.attributes(proto.attribute, scope.arguments),
            text(proto.name),
            scope.opset,
        )
        if not node.outputs:
            raise ModelError(f"the {node.op} node {node.name!r} has no outputs")
        if node.opset < FIRST_MODERN and proto.domain in _STANDARD_DOMAINS:
            node = upgrade(self._built, node)
        if function := self._functions.get(_function_key(proto)):
            self.read_call(node, function)
        elif op == "If":
            self._if(node, {each.name: each.g for each in proto.attribute}, scope)
        elif op in LOOPING:
            self._loop(node, {each.name: each.g for each in proto.attribute}, scope)
        elif op in (START, END):  # These are not ONNX's, and must come in pairs.
            self._built.nodes.append(replace(node, op=repr(op)))
        elif op == "Constant" and (forms := node.attributes.keys() & _CONSTANT_TYPES):
            form = forms.pop()
            if node.attributes[form] is None or node.outputs[0] in self._built.constants:
                raise ModelError(f"the {node} has no value, or repeats a name")
            value = np.asarray(node.attributes[form], _CONSTANT_TYPES[form])
            self._built.constants[node.outputs[0]] = value
        else:
            self._built.nodes.append(node)

    def _if(self, node: Node, graphs: Mapping[str, "GraphProto"], scope: _Scope) -> None:
        results = []
        for key, when in (("then_branch", 1), ("else_branch", 0)):
            if key not in graphs or len(graphs[key].output) < len(node.outputs):
                raise ModelError(f"the {node} lacks a {key} that gives each of its outputs")
            results.append(self._branch(graphs[key], node.input(0), when, scope))
        for output, *choices in zip(node.outputs, *results, strict=False):
            if output:
                merge = Node("Merge", (*choices, node.input(0)), (output,), name=node.name)
                self._built.nodes.append(merge)

    def _branch(self, graph: "GraphProto", condition: str, when: int, outer: _Scope) -> list[str]:
        @cache
        def from_outside(name: str) -> str:
            value = outer.resolve(name)
            return value and self._built("Switch", value, condition, when=when)

        return self._subgraph(graph, outer, from_outside)

    def _loop(self, node: Node, graphs: Mapping[str, "GraphProto"], outer: _Scope) -> None:
        if "body" not in graphs:
            raise ModelError(f"the {node} lacks a body")
        graph = graphs["body"]
        # Within a branch, this adds a `Switch` for each, which must come before the loop.
        captured = {name: outer.resolve(name) for name in _captured(graph)}
        write_looping(
            self._built, node, graph, lambda x: self._subgraph(graph, outer, (captured | x).get)
        )

    def _subgraph(
        self, graph: "GraphProto", outer: _Scope, outside: Callable[[str], str | None]
    ) -> list[str]:
        scope = replace(outer, resolve=self._with_locals(_defined(graph), outside))
        self._graph(graph, scope, {})
        return [scope.resolve(output.name) for output in graph.output]

    def _with_locals(
        self, names: Iterable[str], outside: Callable[[str], str | None]
    ) -> Callable[[str], str]:
        local = {name: self._built.fresh(name) for name in names}

        def resolve(name: str) -> str:
            if (resolved := local.get(name) or outside(name)) is None:
                raise ModelError(f"a function of the model uses {name!r}, which nothing defines")
            return resolved

        return resolve

    def _value(self, attribute: "AttributeProto") -> Any:
        """`None` for the kinds that only unsupported operators have."""
        match attribute.type:
            case attribute.FLOAT:
                return attribute.f
            case attribute.INT:
                return attribute.i
            case attribute.STRING:
                return attribute.s.decode(errors="replace")
            case attribute.TENSOR:
                return self._tensors.read(attribute.t)
            case attribute.FLOATS:
                return tuple(attribute.floats)
            case attribute.INTS:
                return tuple(attribute.ints)
            case attribute.STRINGS:
                return tuple(each.decode(errors="replace") for each in attribute.strings)
        return None


def _function_key(node: "NodeProto") -> tuple[str, str, str]:
    return node.domain, node.op_type, node.overload


def _outputs(nodes: Iterable["NodeProto"]) -> Iterator[str]:
    return (name for node in nodes for name in node.output if name)


def _defined(graph: "GraphProto") -> list[str]:
    return [*(tensor.name for tensor in graph.initializer), *_outputs(graph.node)]


def _captured(graph: "GraphProto") -> list[str]:
    """Return the names that a subgraph, or one within it, takes from the graphs around it."""
    read = [output.name for output in graph.output]
    for node in graph.node:
        read += node.input
        read += (name for x in node.attribute if x.type == x.GRAPH for name in _captured(x.g))
    own = {"", *_defined(graph), *(value.name for value in graph.input)}
    return [text(name) for name in dict.fromkeys(read) if name not in own]


def _resolved(names: Iterable[str], scope: _Scope) -> tuple[str, ...]:
    resolved = [name and scope.resolve(text(name)) for name in names]
    while resolved and not resolved[-1]:
        resolved.pop()
    return tuple(resolved)
