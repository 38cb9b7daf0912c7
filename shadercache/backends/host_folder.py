"""Mesa's own cache folder, which is the only one that a driver started by the host will read.

It is not ours, so nothing is ever taken or deleted from it.
"""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from shadercache.backends import mesa
from shadercache.backends.driver_folder import DriverFiles
from shadercache.system.scratch import PREFIX


class HostFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def put(self, files: DriverFiles) -> None:
        """Other processes read this folder, so each file appears whole."""
        for name in filter(mesa.FILE.fullmatch, files):
            path = self._path / name
            with suppress(OSError):
                if not (path.exists() and path.read_bytes() == files[name]):
                    path.parent.mkdir(mode=0o700, exist_ok=True)
                    with tempfile.NamedTemporaryFile(
                        dir=path.parent, suffix=".tmp", delete=False
                    ) as partial:
                        partial.write(files[name])
                    Path(partial.name).replace(path)

    def state(self) -> dict[str, int]:
        """It changes whenever a file is added. Listing them all could take long."""
        mesa.wait_for_writes()
        with os.scandir(self._path) as entries:
            return {each.name: each.stat().st_mtime_ns for each in entries if each.is_dir()}


def host_folder() -> HostFolder | None:
    """Mesa maps its folder's index, if it keeps a file for each program and can write there."""
    with suppress(OSError):
        mappings = os.fsdecode(Path("/proc/self/maps").read_bytes())
        for path in map(Path, re.findall(rf" (/.*/{mesa.FOLDER})/index$", mappings, re.MULTILINE)):
            if not path.parent.name.startswith(PREFIX):
                return HostFolder(path)
    return None
