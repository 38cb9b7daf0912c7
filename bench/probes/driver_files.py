"""Counting the files that Mesa writes, from outside shadercache's own bookkeeping."""

import os
import re
import sys
from pathlib import Path
from typing import Any

_MESA_FILE = re.compile(r"mesa_shader_cache/[0-9a-f]{2}/[0-9a-f]+$")


class DriverFileCounter:
    """Counts the files in Mesa's folders that Python did not write, removed ones included.

    It cannot be uninstalled, so make it in a fresh process.
    """

    def __init__(self) -> None:
        self._restored: set[str] = set()
        self._removed = 0
        sys.addaudithook(self._observe)

    def count(self) -> int:
        folders = (Path(os.environ[name]) for name in ("TMPDIR", "XDG_CACHE_HOME"))
        present = {str(path) for folder in folders for path in folder.rglob("*")}
        return self._removed + sum(bool(_MESA_FILE.search(p)) for p in present - self._restored)

    def _observe(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.remove") and _MESA_FILE.search(path := str(arguments[0])):
            if event == "os.remove":
                self._removed += path not in self._restored
                self._restored.discard(path)
            elif arguments[2] & os.O_WRONLY:
                self._restored.add(path)
