"""Where downloads are kept, outside the repository."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def download_folder() -> Path:
    folder = Path(os.environ.get("BENCH_DIR") or user_cache_path("shadercache-bench"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder
