"""`Cache`: what the cache commands do, as data."""

from __future__ import annotations

import logging
import math
import os
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from shadercache.cache import CacheDir, Store, inventory, limits, resolve_folder
from shadercache.cache.inventory import CacheStats, ModelListing, ProgramListing
from shadercache.errors import CacheError

if TYPE_CHECKING:
    from shadercache.cache.pruning import Pruned
    from shadercache.cache.transfer.report import Shipment
    from shadercache.cache.upkeep import Audit, Cleared
    from shadercache.device import BackendChoice, Device
    from shadercache.graph import ModelSource
    from shadercache.runtime.kernel import Kernel
    from shadercache.tools.check import ModelCheck
    from shadercache.tools.transfer import FilePath, Key, Models


class Cache:
    """A cache folder. Only `check` starts a driver in this process. Inspecting creates none."""

    def __init__(self, cache_dir: CacheDir = None) -> None:
        """`cache_dir` defaults to `SHADERCACHE_DIR`, then the user's cache folder."""
        self.folder = resolve_folder(cache_dir)
        with Store(self.folder, writable=False) as store:
            if problem := store.read_problem():
                logging.getLogger("shadercache").warning(problem)

    def __repr__(self) -> str:
        return f"Cache({str(self.folder)!r})"

    def models(self) -> list[ModelListing]:
        """Each model, once for each device, and whether it would start warm here."""
        from shadercache.compiler.keys import maker_digest

        return self._as_seen_here(inventory.list_models(self.folder, maker_digest()))

    def programs(self) -> list[ProgramListing]:
        return inventory.list_programs(self.folder)

    def show(self, what: str | os.PathLike[str]) -> list[ModelListing] | list[ProgramListing]:
        """Find a model by its file, name or digest, or else a program by its name or key.

        The start of a digest or key will do. There is a listing for each device.
        """
        text = os.fspath(what)
        digest = self._digest_of(Path(text))
        models, programs = self.models(), self.programs()
        is_file = os.path.isfile(text)  # noqa: PTH113 - pathlib raises for a very long name
        if named := [m for m in models if (m.digest == digest if is_file else m.name == text)]:
            return named
        if namesakes := [program for program in programs if program.name == text]:
            return namesakes
        prefix = text.lower()
        models = [model for model in models if model.digest.startswith(prefix)]
        programs = [program for program in programs if program.key.startswith(prefix)]
        keys = {model.digest for model in models} | {program.key for program in programs}
        if len(keys) > 1:
            raise CacheError(f"{len(keys)} keys start with {text!r}; give more of the key")
        if not keys:
            raise CacheError(f"no model or program in {self.folder} matches {text!r}")
        return models or programs

    def stats(self) -> CacheStats:
        return inventory.stats(self.folder)

    def zero_stats(self) -> None:
        with Store(self.folder) as store:
            store.zero_totals()

    def check(
        self,
        model: ModelSource | Kernel,
        *,
        backend: BackendChoice | None = None,
        device: Device | str | None = None,
    ) -> ModelCheck:
        """Say whether a model or a kernel would start warm, and why not. It is not compiled."""
        from shadercache.tools.check import check

        return check(model, backend=backend, device=device, cache_dir=self.folder)

    def fsck(self, *, repair: bool = False) -> Audit:
        """Verify every checksum. `repair` removes what is damaged, and keeps the rest."""
        from shadercache.cache.upkeep import fsck

        return fsck(self.folder, repair=repair)

    def prune(
        self,
        *,
        max_size: int | str | None = None,
        older_than: timedelta | str | None = None,
        other_devices: bool = False,
        dry_run: bool = False,
    ) -> Pruned:
        """Remove whole models, least recently used first.

        Args:
            max_size: Bytes, or such as "500MB". Defaults to `SHADERCACHE_MAX_SIZE`, then 5 GB.
            older_than: Also remove what has not been used for this long, such as "30d".
            other_devices: Also remove what no device of this machine can use. Only this removes
                what `precompile --all` stored.
            dry_run: Report, and remove nothing.
        """
        from shadercache.cache.pruning import Policy
        from shadercache.cache.upkeep import prune

        policy = Policy(
            limits.size_limit() if max_size is None else limits.in_bytes(max_size),
            -math.inf if older_than is None else time.time() - limits.in_seconds(older_than),
        )
        if other_devices:
            from shadercache.tools.device_probe import foreign_test

            policy = replace(policy, is_foreign=foreign_test())
        return prune(self.folder, policy, dry_run=dry_run)

    def clear(self) -> Cleared:
        """Delete what shadercache wrote, and nothing else in the folder."""
        from shadercache.cache.upkeep import clear

        return clear(self.folder)

    def export_bundle(
        self, path: FilePath, models: Models = (), *, weights: bool = False, key: Key = None
    ) -> Shipment:
        """Write a bundle of the `models`, which are files or names, or else of everything.

        Here and below, `key` signs and verifies, and defaults to `SHADERCACHE_KEY`.
        """
        from shadercache.tools.transfer import export_bundle

        return export_bundle(self.folder, path, models, weights=weights, key=key)

    def import_bundle(self, path: FilePath, *, key: Key = None) -> Shipment:
        """Merge in all of a bundle, or raise `CacheError` and keep none of it."""
        from shadercache.tools.transfer import import_bundle

        return import_bundle(self.folder, path, key=key)

    def push(self, models: Models = (), *, remote: str | None = None, key: Key = None) -> Shipment:
        """Upload what the `remote`, which defaults to `SHADERCACHE_REMOTE`, lacks."""
        from shadercache.tools.transfer import push

        return push(self.folder, models, remote=remote, key=key)

    def pull(
        self,
        models: Models = (),
        *,
        remote: str | None = None,
        matching: bool = False,
        key: Key = None,
    ) -> Shipment:
        """Download what this cache lacks. With `matching`, only for this machine's devices."""
        from shadercache.tools.transfer import pull

        return pull(self.folder, models, remote=remote, matching=matching, key=key)

    def _as_seen_here(self, models: list[ModelListing]) -> list[ModelListing]:
        if not models:
            return []
        from shadercache.tools.device_probe import probe_devices

        here = probe_devices(self.folder, {model.identity for model in models})
        return [
            model
            if (verdict := here[model.identity])
            else replace(model, status="unknown" if verdict is None else "other device")
            for model in models
        ]

    def _digest_of(self, path: Path) -> str | None:
        with suppress(OSError), Store(self.folder, writable=False) as store:
            if path.is_file():
                from shadercache.runtime.content import recognise

                return content.digest if (content := recognise(store, path)) else None
        return None
