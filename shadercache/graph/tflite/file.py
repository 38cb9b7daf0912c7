"""The flatbuffer's subgraphs, as plain records."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import tflite

from shadercache.errors import UnsupportedModelError
from shadercache.graph.limits import MOST_NODES, LimitError
from shadercache.graph.model import Array
from shadercache.graph.tflite.tensors import Tensor, enum_names, read_data, read_tensor, vector

_SCHEMA_VERSION = 3
_BUILTINS = enum_names(tflite.BuiltinOperator)
_OPTIONS = {
    "BuiltinOptions": enum_names(tflite.BuiltinOptions),
    "BuiltinOptions2": enum_names(tflite.BuiltinOptions2),
}
_ABSENT = -1

# What a file may unpack to, in elements. Weights that are 95% sparse need 10 for each byte.
_ALLOWANCE, _ALLOWANCE_PER_BYTE = 2**22, 32
_OPERAND_COST = 64


@dataclass(frozen=True)
class Operator:
    name: str
    """A builtin's name in the schema, or a custom operator's own."""
    custom: bool
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options: Mapping[str, Any]
    """By the schema's field names. A custom operator's are bytes, under `custom_options`."""


class _Allowance:
    """Tables may share their parts and weights may be sparse, so size alone bounds nothing."""

    def __init__(self, nbytes: int) -> None:
        self._left = _ALLOWANCE + _ALLOWANCE_PER_BYTE * nbytes

    def spend(self, elements: int) -> None:
        self._left -= elements
        if self._left < 0:
            raise LimitError(
                f"the model unpacks to over {_ALLOWANCE_PER_BYTE} values for each byte, "
                "which is the work budget for reading it"
            )


class File:
    """Reads one subgraph on demand. On content that makes no sense, it raises a built-in error."""

    def __init__(
        self, content: bytes | memoryview, index: int = 0, allowance: _Allowance | None = None
    ) -> None:
        self._content, self.nbytes = content, len(content)
        self._allowance = allowance or _Allowance(len(content))
        self._spend = self._allowance.spend
        self._model = tflite.Model.GetRootAs(content)
        self._graph = _item(self._model, "Subgraphs", index)
        self._tensors: dict[int, Tensor] = {}
        if self._model.Version() != _SCHEMA_VERSION:
            raise UnsupportedModelError(
                f"the model follows version {self._model.Version()} of TFLite's schema, "
                f"and version {_SCHEMA_VERSION} is supported"
            )
        self.inputs = [self._tensor(index) for index in self._indices(self._graph, "Inputs")]
        self.outputs = [self._tensor(index) for index in self._indices(self._graph, "Outputs")]

    def subgraph(self, index: int) -> "File":
        return File(self._content, index, self._allowance)

    def operators(self) -> Iterator[Operator]:
        if (count := self._graph.OperatorsLength()) > MOST_NODES:
            raise LimitError(f"the model has {count:,} operators, and the limit is {MOST_NODES:,}")
        for position in range(count):
            table = self._graph.Operators(position)
            code = _item(self._model, "OperatorCodes", table.OpcodeIndex())
            number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
            custom = number == tflite.BuiltinOperator.CUSTOM
            if custom:
                name = (code.CustomCode() or b"").decode(errors="replace")
                options = {"custom_options": vector(table, "CustomOptions").data}
            else:
                name, options = _BUILTINS.get(number, f"BUILTIN_{number}"), _options(table)
            self._spend(_OPERAND_COST + len(name))
            inputs = tuple(
                None if index == _ABSENT else self._tensor(index)
                for index in self._indices(table, "Inputs")
            )
            outputs = tuple(map(self._tensor, self._indices(table, "Outputs")))
            yield Operator(name, custom, inputs, outputs, options)

    def data(self, tensor: Tensor) -> Array | None:
        """A constant's real values, or `None` for any other tensor."""
        table = self._graph.Tensors(tensor.index)
        # Buffer 0 stands for none, and need not exist.
        if not table.Buffer() or tensor.obstacle:
            return None
        buffer = _item(self._model, "Buffers", table.Buffer())
        stored = vector(buffer, "Data").data
        if buffer.Offset() > 1:  # after the flatbuffer, as in files that may pass its 2 GiB
            stored = memoryview(self._content)[buffer.Offset() : buffer.Offset() + buffer.Size()]
        if not stored and buffer.Offset() <= 1:
            return None
        return read_data(table, tensor, stored, self._spend)

    def _tensor(self, index: int) -> Tensor:
        if index not in self._tensors:
            self._tensors[index] = read_tensor(_item(self._graph, "Tensors", index), index)
            self._spend(len(self._tensors[index].name))
        return self._tensors[index]

    def _indices(self, table: Any, field: str) -> list[int]:
        indices = vector(table, field)
        self._spend(_OPERAND_COST * len(indices))
        return list(map(int, indices))


def _item(table: Any, field: str, index: int) -> Any:
    """The generated accessors check no bounds."""
    count = getattr(table, f"{field}Length")()
    if not 0 <= index < count:
        raise IndexError(f"it refers to number {index} of its {count} {_snake_case(field)}")
    return getattr(table, field)(index)


def _options(operator: Any) -> dict[str, Any]:
    """The schema outgrew its first union of options, so later operators use a second."""
    for union, kinds in _OPTIONS.items():
        schema = getattr(tflite, kinds.get(getattr(operator, f"{union}Type")(), ""), None)
        if schema is not None and (stored := getattr(operator, union)()) is not None:
            table = schema()
            table.Init(stored.Bytes, stored.Pos)
            return {field: read(table) for field, read in _fields(schema).items()}
    return {}


@cache
def _fields(schema: type) -> dict[str, Callable[[Any], Any]]:
    fields: dict[str, Callable[[Any], Any]] = {}
    for name, accessor in inspect.getmembers(schema, inspect.isfunction):
        if (field := name.removesuffix("AsNumpy")) != name:
            fields[_snake_case(field)] = partial(vector, field=field)
        elif len(inspect.signature(accessor).parameters) == 1:
            fields[_snake_case(name)] = accessor
    return fields


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
