"""One small device interface, with wgpu and moderngl behind it."""

from shadercache.backends.interface import Backend, source_for
from shadercache.backends.recording import Buffer, Recording
from shadercache.backends.selection import backends_for, devices, open_backend

__all__ = [
    "Backend",
    "Buffer",
    "Recording",
    "backends_for",
    "devices",
    "open_backend",
    "source_for",
]
