"""Files that can be read only once, such as `/dev/stdin` or a shell's `<(...)`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def drain_if_pipe(source: T) -> T | bytes:
    """Return all that a pipe holds, and anything else as it is."""
    if isinstance(source, str | os.PathLike):
        with suppress(OSError):  # Whoever reads it next reports the cause.
            if Path(source).is_fifo():
                return Path(source).read_bytes()
    return source
