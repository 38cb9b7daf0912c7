"""Plain records that the layers share: a device, its target, a shader and a launch."""

import os
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, Protocol, Self, TypeVar

from shadercache.errors import DeviceError

BackendChoice = Literal["auto", "wgpu", "moderngl"]
KernelClass = Literal["software", "hardware"]
Feature = Literal["subgroups"]
BufferT = TypeVar("BufferT")


@dataclass(frozen=True)
class Device:
    """A GPU, or a software driver that stands in for one, as one backend sees it."""

    backend: str
    name: str
    driver: str
    software: bool


class AdoptedDevice(Device):
    """The host application's own context or device. It equals no other, even on the same GPU."""

    def __init__(self, plain: Device, opened: Any) -> None:
        super().__init__(plain.backend, plain.name, plain.driver, plain.software)
        self.plain = plain
        """The same GPU, as another process would open it."""
        self.opened = opened
        """Its `Backend`."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return Device, (self.backend, self.name, self.driver, self.software)


class _Context(Protocol):
    """A `moderngl.Context`, to a type checker that may lack that package."""

    def compute_shader(self, source: Any) -> Any: ...


class _GPUDevice(Protocol):
    """A `wgpu.GPUDevice`."""

    def create_command_encoder(self) -> Any: ...


DeviceChoice = Device | str | _Context | _GPUDevice | None


@dataclass(frozen=True)
class Identity:
    """All that decides a device's machine code, in parts that a cache miss can name.

    It holds no path, time or host name, so machines that are alike share it.
    """

    backend: str
    backend_version: str
    device: str
    driver: str
    processor: str
    settings: str


@dataclass(frozen=True)
class Limits:
    """What an open device can do."""

    binding_bytes: int
    workgroups_per_axis: int
    has_subgroups: bool = False


@dataclass(frozen=True)
class Target:
    """What programs are chosen and planned for: a class of kernels, limits and features."""

    kernel_class: KernelClass
    limits: Limits
    features: frozenset[Feature] = frozenset()
    """What kernels may use beyond core WebGPU."""

    @classmethod
    def of(cls, device: Device, limits: Limits) -> Self:
        features: list[Feature] = ["subgroups"] if limits.has_subgroups else []
        return cls(kernel_class_of(device), limits, frozenset(features))


def forced_kernel_class() -> str:
    return os.environ.get("SHADERCACHE_KERNELS", "").strip().lower()


def kernel_class_of(device: Device) -> KernelClass:
    """Return the kernels that suit a device. Either class is right anywhere, and may be forced."""
    match forced_kernel_class():
        case "":
            return "software" if device.software else "hardware"
        case "software":
            return "software"
        case "hardware":
            return "hardware"
        case other:
            raise DeviceError(
                f'SHADERCACHE_KERNELS is {other!r}; set it to "software" or "hardware", or unset it'
            )


@dataclass(frozen=True)
class Shader:
    """A compute shader whose entry point is `main` and whose bindings are storage buffers.

    Binding 0 holds `parameter_bytes` of parameters and is read-only. `writable` has an entry
    for each binding after it. With its parameters all zero, a shader touches no other binding.
    """

    name: str
    wgsl: str
    parameter_bytes: int
    writable: tuple[bool, ...]


class Launch(NamedTuple, Generic[BufferT]):
    """One dispatch. The backend may round `workgroups` up, to fill a two-dimensional grid."""

    shader: Shader
    buffers: tuple[BufferT, ...]
    parameters: bytes
    workgroups: int
    operations: int = 0
    """An estimate of its arithmetic, where the number of workgroups says too little of that."""
