"""Where the cache lives, and whose entries may be trusted.

The driver runs what a store holds, so one is read only if nobody but this user or root could
have written it.
"""

import logging
import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shadercache.errors import CacheError

CacheDir = str | os.PathLike[str] | None

DATABASE = "cache.db"
DATABASE_FILES = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", f"{DATABASE}-journal")
PREPARED = "prepared"
_STORE = "store-v1"
_PRIVATE, _READABLE = 0o700, 0o755
_SHARING_VIOLATION = 32  # Windows does not delete a file that is open

_log = logging.getLogger("shadercache")


@dataclass(frozen=True)
class StorePath:
    """One store's folder. All that shadercache writes to a cache is in such a folder."""

    path: Path
    mode: int = _READABLE

    def create(self) -> None:
        """One of ours that others could write to is emptied. Raises `OSError` or `CacheError`."""
        if not os.path.lexists(self.path):
            self.path.parent.mkdir(self.mode, parents=True, exist_ok=True)
            self.path.mkdir(self.mode, exist_ok=True)
        if self.is_trusted():
            return
        if not _is_ours(self.path):
            raise CacheError(f"{self.path} belongs to another user; choose another cache folder")
        self.path.chmod(self.mode)
        if not is_guarded(self.path.lstat()):
            raise CacheError(f"{self.path} stays open to other users; choose another cache folder")
        for part in (self.path / name for name in (*DATABASE_FILES, PREPARED)):
            if part.is_dir() and not part.is_symlink():
                shutil.rmtree(part)
            else:
                part.unlink(missing_ok=True)
        _log.warning("emptied %s, because other users could write to it", self.path)

    def can_be_made(self) -> bool:
        """Whether it is there, or this user may create it."""
        nearest = _nearest(self.path)
        return nearest == self.path or (os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir())

    def is_trusted(self) -> bool:
        """Its folder must be there, and its parts need not be."""
        try:
            statuses = [self.path.lstat()]
            for name in (*DATABASE_FILES, PREPARED):
                with suppress(FileNotFoundError):
                    statuses.append((self.path / name).lstat())
        except OSError:
            return False
        return all(map(is_guarded, statuses))


@dataclass(frozen=True)
class Location:
    """Entries are written to `own`, and read from it and then from each of `others`."""

    own: StorePath
    others: tuple[StorePath, ...] = ()
    diverted: bool = False
    """Whether `own` is in the user's cache folder, because the one asked for cannot be used."""
    refused: Path | None = None
    """A store that is there, but that this user cannot read or cannot trust."""
    exposed: bool = False
    """Whether `refused` is the whole folder, because its file system keeps nothing private."""

    @property
    def distrust(self) -> str | None:
        """Why entries that are in the folder are not used, if any are not."""
        own = self.own
        if os.path.lexists(own.path) and not own.is_trusted():
            return f"the store is not trusted: other users could write to {own.path}"
        if self.refused is None:
            return None
        if self.exposed:
            return (
                f"the store is not trusted: the file system of {self.refused} "
                "shows every file as writable by other users"
            )
        return (
            f"the store is not trusted: {self.refused} is unreadable, "
            "or another user could have written it"
        )


def resolve_folder(cache_dir: CacheDir) -> Path:
    """The argument, else `SHADERCACHE_DIR`, else the platform's cache folder for this user."""
    if chosen := cache_dir or os.environ.get("SHADERCACHE_DIR", "").strip():
        # Unlike pathlib's, this `expanduser` leaves alone a `~name` that is no user.
        return Path(os.path.expanduser(chosen)).absolute()  # noqa: PTH111
    return _users_folder()


def locate(folder: Path) -> Location:
    """Find the stores that this user reads and writes for a cache folder. It creates none."""
    # Weights may be secret. A folder that was chosen follows the umask, so that images work.
    is_default = folder.name == "shadercache" and folder == _users_folder()
    common = StorePath(folder / _STORE, _PRIVATE if is_default else _READABLE)
    if sys.platform == "win32":
        return Location(common)  # access lists decide there, and `stat` does not show them
    private = StorePath(folder / f"{_STORE}-user-{os.geteuid()}", _PRIVATE)
    present = [place for place in (common, private) if os.path.lexists(place.path)]
    own = next((place for place in present if _is_writable(place)), None)
    if own is None and (not present or os.access(folder, os.W_OK)):
        # Root's entries are good for everyone, so root never needs to hide them.
        crowded = present or (os.geteuid() and is_open_to_all(folder))
        wanted = private if crowded else common
        own = None if wanted in present else wanted
    foreign = [place for place in present if place != own]
    others = tuple(place for place in foreign if place.is_trusted())
    refused = next((place.path for place in foreign if place not in others), None)
    if own and _can_be_guarded(own):
        return Location(own, others, refused=refused)
    exposed = own is not None
    return Location(users_store(), others, True, folder if exposed else refused, exposed)


def users_store() -> StorePath:
    """The store for entries that cannot go where they were asked to."""
    home = StorePath(_users_folder() / _STORE, _PRIVATE)
    return home if _can_be_guarded(home) else StorePath(_temporary_folder() / _STORE, _PRIVATE)


def is_guarded(status: os.stat_result) -> bool:
    """Whether only this user and root can write to a file or folder."""
    if sys.platform == "win32":
        return True
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def is_open_to_all(folder: Path) -> bool:
    with suppress(OSError):
        return sys.platform != "win32" and bool(folder.stat().st_mode & stat.S_IWOTH)
    return False


def unusable(store: Path, error: Exception) -> CacheError:
    if getattr(error, "winerror", None) == _SHARING_VIOLATION:
        return CacheError(f"another program is using {store.parent}; close it and try again")
    cause = getattr(error, "strerror", None) or str(error) or "it is locked or read-only"
    return CacheError(
        f"cannot use the cache in {store.parent}: {cause}; "
        "set SHADERCACHE_DIR or cache_dir to a writable folder"
    )


def _can_be_guarded(place: StorePath) -> bool:
    """Whether a store here can be closed to others. WSL's /mnt/c shows every mode as 0777."""
    nearest = _nearest(place.path)
    with suppress(OSError):
        if not is_guarded(nearest.stat()):
            with tempfile.TemporaryDirectory(prefix=".shadercache-", dir=nearest) as trial:
                return is_guarded(Path(trial).lstat())
    return True


def _nearest(path: Path) -> Path:
    """Return the longest part of a path that exists. On Windows even the drive may not."""
    return next((part for part in (path, *path.parents) if os.path.lexists(part)), path.parent)


def _is_ours(path: Path) -> bool:
    with suppress(OSError):
        status = path.lstat()
        return stat.S_ISDIR(status.st_mode) and (
            sys.platform == "win32" or status.st_uid == os.geteuid()
        )
    return False


def _is_writable(place: StorePath) -> bool:
    database = place.path / DATABASE
    return (
        _is_ours(place.path)
        and os.access(place.path, os.W_OK)
        and (os.access(database, os.W_OK) or not os.path.lexists(database))
    )


def _users_folder() -> Path:
    import platformdirs

    with suppress(RuntimeError):
        folder = platformdirs.user_cache_path("shadercache", appauthor=False)
        # Docker gives an unknown user the home "/", and system accounts have "/nonexistent".
        if folder.is_absolute() and (
            os.path.lexists(Path(*folder.parts[:2])) or os.access(folder.anchor, os.W_OK)
        ):
            return folder
    # A container may run as a user who has no home, and then "~" is taken for a relative path.
    return _temporary_folder()


def _temporary_folder() -> Path:
    user = "" if sys.platform == "win32" else f"-{os.geteuid()}"
    return Path(os.environ.get("TMPDIR") or "/tmp", f"user{user}", "shadercache").absolute()
