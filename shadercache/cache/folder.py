"""Where the cache lives, and who may write there."""

import os
import stat
import sys
from pathlib import Path

from shadercache.errors import CacheError

CacheDir = str | os.PathLike[str] | None


def resolve_folder(cache_dir: CacheDir) -> Path:
    """The argument, else `SHADERCACHE_DIR`, else the platform's cache folder for this user."""
    if chosen := cache_dir or os.environ.get("SHADERCACHE_DIR"):
        # Unlike pathlib's, this `expanduser` leaves alone a `~name` that is no user.
        return Path(os.path.expanduser(chosen)).absolute()  # noqa: PTH111
    import platformdirs

    return platformdirs.user_cache_path("shadercache", appauthor=False)


def store_folder(cache_folder: Path) -> Path:
    """All that shadercache writes is in here."""
    return cache_folder / "store-v1"


def make_private(folder: Path) -> None:
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    require_private(folder)


def require_private(folder: Path) -> None:
    """The driver runs what the cache holds, so no other user may have had a hand in it."""
    if sys.platform == "win32":
        return  # the user's profile is private by its access list, which `stat` does not show
    status = folder.stat()
    if status.st_uid not in (0, os.geteuid()):
        raise CacheError(f"{folder} belongs to another user; choose a cache folder of your own")
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise CacheError(f"other users can write to {folder}; delete it, and it will be made anew")


def unusable(folder: Path, error: Exception) -> CacheError:
    cause = getattr(error, "strerror", None) or str(error) or "it is locked or read-only"
    return CacheError(
        f"cannot use the cache in {folder.parent}: {cause}; "
        "set SHADERCACHE_DIR or cache_dir to a writable folder"
    )
