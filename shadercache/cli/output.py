"""Writing to the terminal. Names come from model files, so no text is taken for markup."""

import errno
import json
import os
import sys
from typing import TextIO

from shadercache.errors import ShaderCacheError

_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


def print_lines(*lines: str) -> None:
    """They are never broken: one may hold a path to copy."""
    _write_result("".join(f"{literal(line)}\n" for line in lines))


def print_json(value: object) -> None:
    _write_result(json.dumps(value, indent=2, default=os.fspath) + "\n")


def print_notice(kind: str, message: str) -> None:
    _write(sys.stderr, f"{kind}: " + "\n".join(map(literal, message.split("\n"))) + "\n")


def literal(text: str) -> str:
    """Spell out control characters, as Python would, so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _write_result(text: str) -> None:
    error = _write(sys.stdout, text)
    # A reader that has seen enough, such as `head`, must not change the exit status.
    if error and error.errno not in _CLOSED_PIPE:
        raise ShaderCacheError(f"cannot write the result: {error.strerror}")


def _write(stream: TextIO | None, text: str) -> OSError | None:
    if stream is None:  # it was closed before the command started
        return None
    try:
        stream.write(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding))
        stream.flush()
    except OSError as error:
        # Python flushes again as it exits, and would report the same failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None
