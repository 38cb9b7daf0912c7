"""A device that the host application opened, and the textures and buffers that it shares."""

from __future__ import annotations

import importlib
import sys
import threading
from abc import abstractmethod
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from shadercache.backends.batches import Batcher
from shadercache.backends.interface import Backend, Buffer
from shadercache.device import AdoptedDevice, Device, Identity, Limits
from shadercache.system.forking import claim_drivers

# The host's package and class, and the module that adopts one.
_HOSTS = (
    ("moderngl", "Context", "shadercache.backends.gl.adopted"),
    ("wgpu", "GPUDevice", "shadercache.backends.wgpu.adopted"),
)
_ATTRIBUTE = "_shadercache_device"
_ONE_ROW_BYTES = 256
_lock = threading.Lock()


def adopt(host: object) -> AdoptedDevice | None:
    """Return the device for a `moderngl.Context` or a `wgpu.GPUDevice`, and None for all else.

    The host's object holds it, so the device and its programs last as long as that does.
    """
    for package, kind, module in _HOSTS:
        if isinstance(host, getattr(sys.modules.get(package), kind, ())):
            claim_drivers()
            with _lock:
                if not hasattr(host, _ATTRIBUTE):
                    setattr(host, _ATTRIBUTE, importlib.import_module(module).adopt(host).device)
            device: AdoptedDevice = getattr(host, _ATTRIBUTE)
            return device
    return None


@dataclass(frozen=True)
class Texture:
    """One of the host's textures, and how the API lays its texels out in a buffer."""

    handle: Any
    width: int
    height: int
    channels: int
    component_bytes: int
    """1 stands for 8-bit integers, and 2 and 4 for floats."""
    row_alignment: int
    is_bgr: bool = False

    @property
    def row_bytes(self) -> int:
        nbytes = self.width * self.channels * self.component_bytes
        return nbytes + -nbytes % self.row_alignment

    @property
    def nbytes(self) -> int:
        return self.row_bytes * self.height


class AdoptedBackend(Backend):
    """Whatever of the host's does not suit raises `InputError`, before a driver sees it."""

    def __init__(self, device: Device, identity: Identity, limits: Limits) -> None:
        self._borrowed: dict[Buffer, Any] = {}  # with the host's object for each
        self._staging: list[Buffer] = []
        self._fence: int | None = None  # after the last full queue
        super().__init__(AdoptedDevice(device, self), identity, limits)

    @property
    def is_lost(self) -> bool:
        return self._has_failed or self._is_released()

    @is_lost.setter
    def is_lost(self, has_failed: bool) -> None:
        self._has_failed = has_failed

    def prime_copies(self) -> None:
        """Have a GPU's driver compile the small shaders of its own that copy textures."""
        if not self.device.software:
            with self.staging(_ONE_ROW_BYTES) as buffer:
                self._call(self._copy_each_format, buffer)

    @contextmanager
    def staging(self, nbytes: int) -> Iterator[Buffer]:
        """Lend a buffer for a texture's texels. It is kept, since the next frame is alike."""
        buffer = None
        with suppress(IndexError):
            buffer = self._staging.pop()
        if buffer is None or buffer.nbytes < nbytes:
            if buffer:
                self.release(buffer)
            buffer = self.allocate(nbytes)
        try:
            yield buffer
        finally:
            self._staging.append(buffer)

    def copy_texels(self, texture: Texture, buffer: Buffer, *, to_texture: bool) -> None:
        """Copy between a texture and a buffer, without leaving the device."""
        self._call(self._copy_texels, texture, buffer, to_texture)

    def borrow(self, host_buffer: Any, nbytes: int) -> Buffer:
        """Return the first `nbytes` of a buffer that passed `check_buffer`. It stays the host's."""
        buffer = Buffer(nbytes, self._handle_of(host_buffer))
        self._borrowed[buffer] = host_buffer
        self._live.add(buffer)
        return buffer

    def lend(self, buffer: Buffer, nbytes: int, owner: object) -> Any:
        """Return the host's kind of object for the start of a buffer. It keeps `owner` alive."""
        if buffer in self._borrowed:
            return self._borrowed[buffer]
        host_buffer = self._wrap(buffer, nbytes)
        host_buffer._shadercache_owner = owner
        return host_buffer

    def _require_live(self, buffers: Set[Buffer]) -> None:
        super()._require_live(buffers)
        for buffer in buffers & self._borrowed.keys():
            self.check_buffer(self._borrowed[buffer], buffer.nbytes)

    def _leave_queued(self, batcher: Batcher, start: int, stop: int) -> bool:
        """A full queue waits only for the one before it, which a render loop has long finished.

        To wait for all would stall every few frames. A software driver waits at each submission.
        """
        if super()._leave_queued(batcher, start, stop):
            return True
        if self.device.software:
            return False
        earlier, self._fence = self._fence, self._place_fence()
        if earlier is not None:
            self._wait_for_fence(earlier)
        self._queued.clear()
        return True

    @abstractmethod
    def check_owner(self, resource: object, kind: str) -> None:
        """Check that this is a "Texture" or a "Buffer" of the host's device."""

    @abstractmethod
    def describe(self, texture: Any, *, to_texture: bool) -> Texture:
        """Check that a texture of this device can be copied in that direction."""

    @abstractmethod
    def check_buffer(self, host_buffer: Any, nbytes: int) -> None:
        """Check that a buffer of this device can be bound now, with so many bytes."""

    @abstractmethod
    def _is_released(self) -> bool: ...

    @abstractmethod
    def _place_fence(self) -> int: ...

    @abstractmethod
    def _wait_for_fence(self, fence: int) -> None: ...

    @abstractmethod
    def _copy_texels(self, texture: Texture, buffer: Buffer, to_texture: bool) -> None: ...

    @abstractmethod
    def _copy_each_format(self, buffer: Buffer) -> None:
        """Copy one texel of each format to the buffer, and back."""

    @abstractmethod
    def _handle_of(self, host_buffer: Any) -> Any: ...

    @abstractmethod
    def _wrap(self, buffer: Buffer, nbytes: int) -> Any: ...
