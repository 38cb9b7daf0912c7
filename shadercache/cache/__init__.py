"""The store of machine code, model manifests and prepared models. It opens no device.

Every start imports this module, so listing and upkeep stay in their own.
"""

from shadercache.cache.entries import (
    Manifest,
    ProbeEntry,
    ProgramEntry,
    ProgramRef,
    RoundTripEntry,
    SourceEntry,
    StartupEntry,
    Totals,
)
from shadercache.cache.folder import CacheDir, resolve_folder
from shadercache.cache.store import Store

__all__ = [
    "CacheDir",
    "Manifest",
    "ProbeEntry",
    "ProgramEntry",
    "ProgramRef",
    "RoundTripEntry",
    "SourceEntry",
    "StartupEntry",
    "Store",
    "Totals",
    "resolve_folder",
]
