"""An earlier shadercache to compare with: another checkout, or a commit of this repository."""

import io
import shutil
import subprocess
import zipfile
from pathlib import Path

from bench.harness import ROOT

RELEASE = "7da7c68"


def copy_baseline(path_or_commit: str, folder: Path) -> Path:
    """Put the package alone in `folder`, so that today's probes measure it, and return that."""
    package = Path(path_or_commit, "shadercache")
    if package.is_dir():
        shutil.copytree(package, folder / "shadercache")
        return folder
    command = ["git", "archive", "--format=zip", "--end-of-options", path_or_commit, "shadercache"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise ValueError(
            f"the baseline {path_or_commit!r} is neither a checkout of shadercache nor a commit "
            "in this one's history (a shallow clone needs `git fetch --unshallow`)"
        )
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder)
    return folder
