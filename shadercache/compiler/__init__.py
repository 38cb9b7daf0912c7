"""The compile-only pass: keys, lookups, and where programs are built.

Every worker imports this module, so it exports only plain records.
"""

from shadercache.compiler.records import (
    CompileReport,
    LoadStats,
    ProgramInfo,
    ProgramReport,
    Request,
)

__all__ = ["CompileReport", "LoadStats", "ProgramInfo", "ProgramReport", "Request"]
