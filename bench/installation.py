"""Programs that are installed on first use, outside the repository."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bench.folder import download_folder


@dataclass(frozen=True)
class Installation:
    """A folder that `install` fills once, on a machine where `can_install` is true."""

    name: str
    install: Callable[[Path], None]
    can_install: Callable[[], bool]

    def is_obtainable(self) -> bool:
        return self._receipt.exists() or self.can_install()

    def prefix(self) -> Path:
        """The folder, which is filled first if it has to be."""
        prefix = self._receipt.parent
        with FileLock(f"{prefix}.lock"):  # Tests run in several processes.
            if not self._receipt.exists():
                print(f"Installing {self.name} into {prefix}", file=sys.stderr)
                if prefix.exists():
                    shutil.rmtree(prefix)
                prefix.mkdir()
                self.install(prefix)
                self._receipt.touch()
        return prefix

    @property
    def _receipt(self) -> Path:
        """It is written last, so an interrupted installation is made again."""
        return download_folder() / self.name / "installed"
