"""The largest models that are read. These limits lie far above any real model."""

from collections.abc import Iterator
from contextlib import contextmanager

from shadercache.errors import ModelError

MOST_NODES = 200_000
"""With every function call and every branch written out."""
DEEPEST_NESTING = 24
"""Of function calls, branches and loops together."""
MOST_TURNS = 100_000
"""Of all the loops in one run together."""
MOST_ELEMENTS = 2**31 - 1
"""In one tensor. Shaders count in signed 32-bit integers."""
HIGHEST_RANK = 32
LARGEST_PIECE = 24 * 2**20
"""Of a weight, in elements. Every device binds 128 MiB, and these 96 leave room for padding."""


class LimitError(ModelError, ValueError):
    """The model may be valid, but passes a limit that the message names."""


@contextmanager
def memory_as_limit() -> Iterator[None]:
    """Turn a `MemoryError` into a refusal. A large model's budget may exceed a small machine."""
    try:
        yield
    except MemoryError as error:
        raise LimitError("the model needs more memory than this process may have") from error


def check_node_count(count: int) -> None:
    if count > MOST_NODES:
        raise LimitError(
            f"the model has {count:,} nodes or more once its functions are written out, "
            f"and the limit is {MOST_NODES:,}"
        )


def too_deep() -> ModelError:
    return ModelError(
        f"the model's functions, branches and loops nest more than {DEEPEST_NESTING} deep, "
        "which is the limit, or a function calls itself"
    )
