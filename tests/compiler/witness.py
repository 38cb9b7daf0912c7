"""Watching a process from outside shadercache's own bookkeeping."""

import os
import sys
from pathlib import Path

from bench.probes.driver_files import DriverFileCounter


class Witness:
    """Counts the processes started and Mesa's new files. Make it in a fresh process."""

    def __init__(self):
        self.processes_started = 0
        self.driver_files = DriverFileCounter().count
        sys.addaudithook(self._observe)

    def _observe(self, event, arguments):
        self.processes_started += event == "subprocess.Popen"


def children():
    """The ids of this process's children, dead but unreaped ones included."""
    stats = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            stats.append((int(path.parent.name), path.read_text().rpartition(") ")[2].split()))
        except OSError:
            continue
    return [pid for pid, fields in stats if int(fields[1]) == os.getpid()]
