"""A model's graph. Operators, attributes and axis orders are ONNX's."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from shadercache.graph.quantised import Quantised

Array = np.ndarray[Any, np.dtype[Any]]
DType = np.dtype[Any]

OPSETS = range(1, 30)
REFUSAL = "with "
"""Starts the `op` of a node that stands for an unsupported use, such as "with an axis"."""
UNDECLARED: DType = np.dtype("void")
"""The type of an output for which the file states none, until the graph is prepared."""


@dataclass(frozen=True)
class TensorInfo:
    """An input or output of a model.

    An open axis is its name, or `None`. `shape` is `None` if the model does not state a rank.
    """

    name: str
    dtype: DType
    shape: tuple[int | str | None, ...] | None


class Origin(NamedTuple):
    """A node as the model's file has it. One without a name goes by its first output's."""

    op: str
    name: str
    folded: bool = False
    """Whether its work was done ahead of time, or was none."""


@dataclass(frozen=True)
class Node:
    op: str
    inputs: tuple[str, ...]
    """An optional input or output that is left out has an empty name."""
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    opset: int = OPSETS[-1]
    within: str = ""
    """The operator whose definition this node is part of, if any."""
    origins: tuple[Origin, ...] = ()
    """What it stands for, if that is not just itself. Read it through `origins_of`."""

    def input(self, position: int) -> str:
        return self.inputs[position] if position < len(self.inputs) else ""

    def with_input(self, position: int, name: str) -> "Node":
        return replace(self, inputs=(*self.inputs[:position], name, *self.inputs[position + 1 :]))

    def attributes_key(self) -> str:
        """Return text that is equal for equal attributes. Unlike `==`, it tells 0.0 from -0.0."""
        return repr(
            [
                (name, (x.dtype, x.shape, x.tobytes()) if type(x) is np.ndarray else x)
                for name, x in self.attributes.items()
            ]
        )

    @property
    def source(self) -> Origin:
        """The node of the model's file to name in a message about this one."""
        op = self.within or ("If" if self.op in ("Merge", "Switch") else self.op)
        own = Origin(op, self.name or self.outputs[0])
        unfolded = [origin for origin in self.origins if not origin.folded]
        for origin in unfolded:
            if origin.name == own.name:
                return origin
        return unfolded[0] if unfolded else own

    def __str__(self) -> str:
        op, name, _ = self.source
        return f"{op} node {name!r}"


@dataclass(frozen=True)
class Metadata:
    """What a file says about itself. It changes no result."""

    producer: str = ""
    domain: str = ""
    description: str = ""
    graph_name: str = ""
    graph_description: str = ""
    version: int | None = None
    properties: Mapping[str, str | bytes] = field(default_factory=dict)
    """Only a TFLite file has entries that are not text."""


@dataclass(frozen=True)
class Graph:
    name: str
    digest: str
    """A hash of the model's content, external data included."""
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    nodes: tuple[Node, ...]
    """Each after those whose outputs it reads."""
    constants: Mapping[str, Array]
    files: tuple[str, ...] = ()
    """The external data that was read, relative to the model's folder."""
    fixed_inputs: tuple[str, ...] = ()
    """The constants that the file also lists as inputs."""
    metadata: Metadata = Metadata()
    dropped: tuple[Origin, ...] = ()
    """What no node stands for: it was folded into an output, or no output needs it."""
    onnx_release: str = ""
    """The installed `onnx` whose function bodies were written out here, if any were."""
    file_bytes: int = 0
    """The size of the model's file, which its work budget follows."""
    external_bytes: int = 0
    quantised: Mapping[str, Quantised] = field(default_factory=dict)
    """Constants that will be packed. Until then, passes see floats whose values are unknown."""
