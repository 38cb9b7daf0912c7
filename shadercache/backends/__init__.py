"""One small device interface, with wgpu and moderngl behind it."""

from shadercache.backends.driver_folder import DriverFiles, DriverFolder, driver_folder
from shadercache.backends.interface import Backend, Buffer, Recording
from shadercache.backends.selection import (
    BACKENDS,
    BackendChoice,
    backends_for,
    devices,
    open_backend,
)

__all__ = [
    "BACKENDS",
    "Backend",
    "BackendChoice",
    "Buffer",
    "DriverFiles",
    "DriverFolder",
    "Recording",
    "backends_for",
    "devices",
    "driver_folder",
    "open_backend",
]
