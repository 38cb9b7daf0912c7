"""The store of machine code and model manifests. It opens no device."""

from shadercache.cache.entries import Manifest, OpeningEntry, ProgramEntry, ProgramRef, Totals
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
    "Store",
    "Totals",
    "clear",
    "list_models",
    "list_programs",
    "resolve_folder",
    "stats",
]
