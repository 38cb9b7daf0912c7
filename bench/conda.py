"""Programs from conda-forge, which micromamba installs on first use, outside the repository."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bench.folder import download_folder


@dataclass(frozen=True)
class Environment:
    name: str
    packages: tuple[str, ...]

    def is_obtainable(self) -> bool:
        return self._receipt.exists() or bool(shutil.which("micromamba"))

    def prefix(self) -> Path:
        """Where the packages are, once they have been installed."""
        prefix = self._receipt.parent
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):  # Tests run in several processes.
            if not self._receipt.exists():
                print(f"Installing {self.name} into {prefix}", file=sys.stderr)
                create = ["micromamba", "create", "--yes", "--quiet", f"--prefix={prefix}"]
                channel = ["--override-channels", "--channel=conda-forge"]
                subprocess.run([*create, *channel, *self.packages], check=True, stdout=sys.stderr)
                self._receipt.touch()
        return prefix

    @property
    def _receipt(self) -> Path:
        """It is written last, so an interrupted installation is made again."""
        return download_folder() / self.name / "installed"
