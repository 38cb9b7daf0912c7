"""The `shadercache` command.

Each command imports what it needs as it runs, so `--help`, `ls` and `stats` start at once.
"""

import sys

from shadercache.errors import ShaderCacheError

_FAILED = 2
_INTERRUPTED = 130


def main() -> None:
    try:
        from shadercache.cli.app import app

        app(prog_name="shadercache")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except (ShaderCacheError, OSError, MemoryError) as error:
        from shadercache.cli.output import print_error

        print_error(str(error) or "out of memory")
        sys.exit(_FAILED)
