"""Writing a user's file, so that a failure midway loses nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """What is written takes the place of the file at `path` only once it is complete."""
    if path.exists() and not path.is_file():  # a device or a pipe, which must stay one
        # Writers seek and ask where they are, and /dev/null always answers 0.
        with path.open("wb") as device, BytesIO() as content:
            yield content
            device.write(content.getvalue())
        return
    target = Path(os.path.realpath(path))
    with TemporaryDirectory(prefix=".shadercache-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with draft.open("wb") as file:
            yield file
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
