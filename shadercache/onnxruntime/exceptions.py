"""The two kinds of `ModelError` that ONNX Runtime's callers tell apart."""

from shadercache.errors import ModelError


class MissingModelError(ModelError):
    """There is no such file."""


class InvalidModelError(ModelError):
    """The file is there, but is no sound model."""
