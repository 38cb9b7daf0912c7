"""Mesa's shader cache: a file for each thing that it compiles, named by a hash."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

FOLDER = "mesa_shader_cache"
FILE = re.compile(r"[0-9a-f]{2}/[0-9a-f]{16,128}")
NO_CACHE = {"MESA_SHADER_CACHE_DISABLE": "true"}

_LONGEST_WRITE_SECONDS = 20.0  # on a busy machine, its writers get a hundredth of a core


def variables(root: Path) -> dict[str, str]:
    """They direct the driver to `FOLDER` in this one."""
    wanted = {
        "MESA_SHADER_CACHE_DIR": str(root),
        "MESA_SHADER_CACHE_DISABLE": "false",
        "MESA_SHADER_CACHE_MAX_SIZE": "1G",
        "MESA_DISK_CACHE_MULTI_FILE": "1",
        "MESA_DISK_CACHE_SINGLE_FILE": "0",
        "MESA_DISK_CACHE_DATABASE": "0",
    }
    if not os.environ.get("XDG_RUNTIME_DIR"):
        # Without one, Mesa complains on stderr or fails. It would also complain of a long path
        # as it looks there for a Wayland display.
        wanted["XDG_RUNTIME_DIR"] = str(root)
        wanted["WAYLAND_DISPLAY"] = os.environ.get("WAYLAND_DISPLAY") or os.devnull
    return wanted


def wait_for_writes() -> None:
    """Mesa writes from threads of low priority, and has no call that waits for them."""
    deadline = time.monotonic() + _LONGEST_WRITE_SECONDS
    while _is_writing() and time.monotonic() < deadline:
        time.sleep(0.001)


def _is_writing() -> bool:
    """This runs after every program, over every thread, so it does without pathlib."""
    with suppress(OSError), os.scandir("/proc/self/task") as threads:
        for thread in threads:
            with suppress(OSError), open(f"{thread.path}/stat", "rb", 0) as status:  # noqa: PTH123
                name, _, fields = status.read(128).rpartition(b") ")
                if b"disk$" in name and not fields.startswith(b"S"):
                    return True
    return False
