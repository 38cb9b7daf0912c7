"""The exceptions. Each message says what happened, where, and what to do."""


class ShaderCacheError(Exception):
    """The base of every error that shadercache raises on purpose."""


class ModelError(ShaderCacheError):
    """The model cannot be read, or contradicts itself."""


class UnsupportedModelError(ShaderCacheError):
    """The model is valid, but needs something that shadercache does not implement."""


NEXT_STEP = (
    '\nTry another variant of the model, or run it on the CPU with fallback="cpu" or backend="cpu".'
)
"""It ends the message of a model that a GPU cannot load."""


class InputError(ShaderCacheError):
    """The inputs do not suit the model, or are too large for the device."""


class TooLargeError(InputError, ValueError):
    """A run passes a limit on sizes that the CPU does not have, so a fallback can answer it."""


class CacheMissError(ShaderCacheError):
    """A program would have to be compiled, and the caller asked for `on_miss="error"`."""


class CacheError(ShaderCacheError):
    """The cache cannot be read or written."""


class CompileError(ShaderCacheError):
    """A program did not compile."""


class DeviceError(ShaderCacheError):
    """There is no usable device, or the device failed."""
