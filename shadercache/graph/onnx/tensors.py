"""ONNX's tensors as arrays, wherever their bytes are stored."""

import math
import stat
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from shadercache.errors import ModelError
from shadercache.graph.budget import Budget
from shadercache.graph.element_types import dtype_of
from shadercache.graph.limits import HIGHEST_RANK, MOST_ELEMENTS, LimitError
from shadercache.graph.model import Array, DType
from shadercache.graph.onnx.schema import element_type_name
from shadercache.graph.quantised import fields_of
from shadercache.uniforms.strides import ceil_div

if TYPE_CHECKING:
    from onnx import TensorProto

# Where a tensor without raw bytes has its values. The narrower types are all in `int32_data`.
_FIELDS = {
    "float32": "float_data",
    "float64": "double_data",
    "int64": "int64_data",
    "uint32": "uint64_data",
    "uint64": "uint64_data",
}
_EXTERNAL = 1
_BFLOAT16 = 16
_NIBBLES = {21: "uint4", 22: "int4"}


def text(field: str | bytes) -> str:
    """Protobuf gives bytes for a string that it cannot decode."""
    if isinstance(field, bytes):
        raise ModelError(f"the model is damaged: the name {field[:40]!r} is not UTF-8")
    return field


class TensorReader:
    """Reads tensors, and shows `on_external` every byte that comes from another file."""

    def __init__(
        self, model: Path | None = None, on_external: Callable[[bytes], object] = len
    ) -> None:
        self._model = model
        self._on_external = on_external
        self.files: set[str] = set()
        self._budget = Budget()
        self._counted: set[tuple[int, int | Path]] = set()
        self.external_bytes = 0
        self.nibbles: dict[int, str] = {}
        """By the `id` of an array of bytes, its type of four bits. Bfloat16 is read as float32."""
        self._arrays: dict[Hashable, tuple[TensorProto, Array]] = {}

    def read(self, tensor: "TensorProto", lifted: memoryview | None = None) -> Array:
        """Return one array for every call of a function, and every use of the same stored bytes."""
        key: Hashable = id(tensor)  # Keeping the message keeps its `id` from being reused.
        if tensor.data_location == _EXTERNAL:
            where = frozenset((entry.key, entry.value) for entry in tensor.external_data)
            key = (where, tensor.data_type, *tensor.dims)
        if key not in self._arrays:
            self._arrays[key] = tensor, self._decode(tensor, lifted)
        return self._arrays[key][1]

    def _decode(self, tensor: "TensorProto", lifted: memoryview | None) -> Array:
        owner = f"the tensor {tensor.name!r}"
        kind, shape = tensor.data_type, tuple(tensor.dims)
        dtype: DType
        if kind in _NIBBLES:
            dtype, nbytes = np.dtype("u1"), ceil_div(math.prod(shape), 2)
        else:
            dtype = np.dtype("u2") if kind == _BFLOAT16 else dtype_of(kind, owner)
            nbytes = math.prod(shape) * dtype.itemsize
        if math.prod(filter(None, shape)) > MOST_ELEMENTS or len(shape) > HIGHEST_RANK:
            raise ModelError(
                f"{owner} has the shape {shape}, and the limits are {MOST_ELEMENTS:,} elements "
                f"and {HIGHEST_RANK} axes"
            )
        content: bytes | memoryview
        if tensor.data_location == _EXTERNAL:
            content = self._external(tensor, owner, nbytes, dtype.itemsize)
        elif lifted is not None:
            content = lifted
        elif tensor.HasField("raw_data"):
            content = tensor.raw_data
        else:
            values = np.array(getattr(tensor, _FIELDS.get(dtype.name, "int32_data")))
            content = values.astype(np.uint16 if dtype == np.float16 else dtype).tobytes()
        if len(content) != nbytes or min(shape, default=0) < 0:
            raise ModelError(
                f"{owner} has {len(content):,} bytes, which is not "
                f"{element_type_name(kind) if kind in (_BFLOAT16, *_NIBBLES) else dtype} "
                f"of shape {shape}"
            )
        array: Array = np.frombuffer(content, dtype)
        if kind == _BFLOAT16:
            array = (array.astype(np.uint32) << 16).view(np.float32)
        elif kind in _NIBBLES:
            array = fields_of(array, 4)[: math.prod(shape)]
            array = (array << 4).view(np.int8) >> 4 if _NIBBLES[kind] == "int4" else array
        array = array.reshape(shape)
        if kind in _NIBBLES:
            self.nibbles[id(array)] = _NIBBLES[kind]
        return array

    def _external(self, tensor: "TensorProto", owner: str, nbytes: int, itemsize: int) -> bytes:
        where = {entry.key: text(entry.value) for entry in tensor.external_data}
        location = Path(where.get("location", ""))
        problem = f"{owner} is stored in {str(location)!r}"
        if self._model is None:
            raise ModelError(f"{problem}; load the model by its path, so that this can be found")
        # Only the name is the model's. Links are the user's, and a hub's cache is made of them.
        if location.anchor or ".." in location.parts:
            raise ModelError(f"{problem}, outside the model's folder")
        path = self._model.parent / location
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
                raise ModelError(f"{problem}, which is not a file")
            # One byte more than the shape has is enough to show that they disagree.
            length = max(0, min(int(where.get("length", nbytes)), nbytes + 1, status.st_size))
            # Ranges may overlap, so each read is paid for, and a file counts once under any name.
            if (identity := (status.st_dev, status.st_ino or path)) not in self._counted:
                self._counted.add(identity)
                self._budget.allow_for(status.st_size // itemsize)
            self._budget.spend(length // itemsize)
            with path.open("rb") as file:
                file.seek(int(where.get("offset", 0)))
                content = file.read(length)
        except LimitError:
            raise
        except (OSError, OverflowError, ValueError) as error:
            raise ModelError(f"{problem}, which cannot be read: {error}") from error
        self._on_external(content)
        self.external_bytes += len(content)
        self.files.add(str(location))
        return content
