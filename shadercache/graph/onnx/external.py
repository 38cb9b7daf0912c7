"""A model's external data, for tools that hand the model to another library."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shadercache.errors import ModelError
from shadercache.graph.onnx.tensors import text

if TYPE_CHECKING:
    from onnx import ModelProto


def external_tensors(message: Any) -> Iterator[tuple[Any, Path]]:
    """Yield each external tensor in a protobuf message, at any depth, with its file's name."""
    if message.DESCRIPTOR.name == "TensorProto":
        names = [text(entry.value) for entry in message.external_data if entry.key == "location"]
        yield from ((message, Path(name)) for name in names[-1:])
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from external_tensors(inner)


def self_contained(path: Path) -> "ModelProto":
    """Load a model with its external data. `onnx` and ONNX Runtime would refuse a link to that."""
    import onnx
    from onnx.external_data_helper import load_external_data_for_tensor

    model = onnx.load(path, "protobuf", load_external_data=False)
    for tensor, name in external_tensors(model):
        if name.anchor or ".." in name.parts:
            raise ModelError(f"{tensor.name!r} is stored outside the model's folder")
        file = (path.parent / name).resolve()
        for entry in tensor.external_data:
            entry.value = file.name if entry.key == "location" else entry.value
        try:
            load_external_data_for_tensor(tensor, str(file.parent))
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise ModelError(f"cannot read {tensor.name!r} from {str(name)!r}: {error}") from error
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]
    return model
