"""The `shadercache` command.

Each command imports what it needs as it runs, so `--help`, `ls` and `stats` start at once.
"""

import logging
import os
import signal
import sys
import warnings

from shadercache.cli.output import print_notice
from shadercache.errors import ShaderCacheError

_FAILED = 2
_INTERRUPTED = 130


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_notice(record.levelname.lower(), record.getMessage())


def main() -> None:
    _obey_signals_as_init()
    log, notices = logging.getLogger("shadercache"), _Notices()
    log.addHandler(notices)
    warnings.showwarning = lambda message, *_, **__: print_notice("warning", str(message))
    try:
        from shadercache.cli.app import app

        app(prog_name="shadercache")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    # Left to Python, even a bug would exit with 1, which means "no" to a script.
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        print_notice("error", _describe(error))
        raise SystemExit(_FAILED) from error
    finally:
        log.removeHandler(notices)


def _obey_signals_as_init() -> None:
    """Let `docker stop` end the command. Linux gives process 1 only the signals that it handles."""
    if sys.platform == "linux" and os.getpid() == 1:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            if signal.getsignal(number) == signal.SIG_DFL:
                # Like the default action, which the cache survives. The kernel ends the workers.
                signal.signal(number, lambda received, _: os._exit(128 + received))


def _describe(error: Exception) -> str:
    if isinstance(error, ShaderCacheError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"{error!r}\nThis is a bug in shadercache; PYTHONDEVMODE=1 shows where."
