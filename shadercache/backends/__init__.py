"""One small device interface, with wgpu and moderngl behind it."""

from shadercache.backends.driver_folder import (
    DriverFiles,
    DriverFolder,
    driver_folder,
    is_capturable,
    shares_files,
)
from shadercache.backends.interface import Backend, Buffer, Recording
from shadercache.backends.selection import (
    backends_for,
    devices,
    open_backend,
)
from shadercache.backends.source import source_for

__all__ = [
    "Backend",
    "Buffer",
    "DriverFiles",
    "DriverFolder",
    "Recording",
    "backends_for",
    "devices",
    "driver_folder",
    "is_capturable",
    "open_backend",
    "shares_files",
    "source_for",
]
