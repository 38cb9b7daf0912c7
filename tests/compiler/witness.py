"""Watching a process from outside shadercache's own bookkeeping."""

import os
import re
import sys
from pathlib import Path

_MESA_FILE = re.compile(r"mesa_shader_cache/[0-9a-f]{2}/[0-9a-f]+$")


class Witness:
    """Counts the processes started, and the files in Mesa's folders that Python did not write.

    It cannot be uninstalled, so make it in a fresh process.
    """

    def __init__(self):
        self.processes_started = 0
        self._restored = set()
        self._collected = 0
        sys.addaudithook(self._observe)

    def driver_files(self):
        folders = (Path(os.environ[name]) for name in ("TMPDIR", "XDG_CACHE_HOME"))
        present = {str(path) for folder in folders for path in folder.rglob("*")}
        return self._collected + sum(bool(_MESA_FILE.search(p)) for p in present - self._restored)

    def _observe(self, event, arguments):
        if event == "subprocess.Popen":
            self.processes_started += 1
        elif event in ("open", "os.remove") and _MESA_FILE.search(path := str(arguments[0])):
            if event == "os.remove":
                self._collected += path not in self._restored
                self._restored.discard(path)
            elif arguments[2] & os.O_WRONLY:
                self._restored.add(path)


def children():
    """The ids of this process's children, dead but unreaped ones included."""
    stats = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            stats.append((int(path.parent.name), path.read_text().rpartition(") ")[2].split()))
        except OSError:
            continue
    return [pid for pid, fields in stats if int(fields[1]) == os.getpid()]
