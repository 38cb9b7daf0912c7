"""The store of machine code, model manifests and prepared models. It opens no device.

Every start imports this module, so listing and upkeep stay in their own.
"""

from shadercache.cache.entries import (
    Manifest,
    OpeningEntry,
    PresenceEntry,
    ProgramEntry,
    ProgramRef,
    SearchEntry,
    SourceEntry,
    Totals,
)
from shadercache.cache.folder import CacheDir, resolve_folder
from shadercache.cache.store import Store

__all__ = [
    "CacheDir",
    "Manifest",
    "OpeningEntry",
    "PresenceEntry",
    "ProgramEntry",
    "ProgramRef",
    "SearchEntry",
    "SourceEntry",
    "Store",
    "Totals",
    "resolve_folder",
]
