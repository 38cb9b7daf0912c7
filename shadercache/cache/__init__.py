"""The store of machine code, model manifests and prepared models. It opens no device."""

from shadercache.cache.entries import (
    Manifest,
    OpeningEntry,
    ProgramEntry,
    ProgramRef,
    SearchEntry,
    SourceEntry,
    Totals,
)
from shadercache.cache.folder import CacheDir, resolve_folder
from shadercache.cache.inventory import (
    CacheStats,
    Cleared,
    ModelListing,
    ProgramListing,
    clear,
    list_models,
    list_programs,
    stats,
)
from shadercache.cache.store import Store

__all__ = [
    "CacheDir",
    "CacheStats",
    "Cleared",
    "Manifest",
    "ModelListing",
    "OpeningEntry",
    "ProgramEntry",
    "ProgramListing",
    "ProgramRef",
    "SearchEntry",
    "SourceEntry",
    "Store",
    "Totals",
    "clear",
    "list_models",
    "list_programs",
    "resolve_folder",
    "stats",
]
