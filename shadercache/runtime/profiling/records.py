"""What a profile holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from shadercache.device import Device
from shadercache.graph import Array, TensorInfo


@dataclass(frozen=True)
class KernelProfile:
    """One launch. On the CPU it is one node of the runtime's own graph.

    Attributes:
        nodes, ops: The name and operator of each node of the model that it computes.
        folded: The operator, by name, of each node before it that was computed ahead of time.
        program: As `Model.programs` names it. On the CPU, the provider or the delegate.
        variant: The constants that tell the program from others of the same kernel.
        inputs, outputs: Those of the nodes together, which may take several launches.
        time_ms: `None` where the runtime does not tell.
        bytes_added: The size of the tensors that this launch is the first to write.
        origin: How the program reached this model: "compiled", "disk", "memory" or "remote".
        compile_ms: What compiling the program took, now or when the cache got it.
    """

    nodes: tuple[str, ...]
    ops: tuple[str, ...]
    program: str
    device: Device
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    time_ms: float | None
    bytes_added: int
    folded: Mapping[str, str] = field(default_factory=dict)
    variant: Mapping[str, int | float | str] = field(default_factory=dict)
    origin: str | None = None
    compile_ms: float | None = None

    @property
    def backend(self) -> str:
        return self.device.backend


@dataclass(frozen=True)
class Span:
    """Something that took time. `start` is by `time.perf_counter`, which processes share.

    Attributes:
        worker: The process's id, unless it is the caller's.
    """

    kind: Literal["load", "compile", "restore", "prime", "transfer", "kernel"]
    name: str
    start: float
    seconds: float
    worker: int | None = None


@dataclass(frozen=True)
class Profile:
    """One inference, and the loading that came before it.

    Attributes:
        kernels: In the order that they ran.
        clock: What timed the kernels: the device's own timer, or the host's clock.
        run_ms: The whole of an ordinary `run`, in which launches do not wait for each other.
        load_ms: Each phase of `load`, in order.
        peak_bytes: The device memory that the weights and these inputs take. `None` on the CPU.
        spans: All of it on one time line. Those of kind "kernel" pair with the timed `kernels`.
    """

    outputs: dict[str, Array] = field(repr=False)
    kernels: tuple[KernelProfile, ...] = field(repr=False)
    device: Device
    clock: Literal["device", "host"]
    run_ms: float
    upload_ms: float
    download_ms: float
    load_ms: Mapping[str, float]
    peak_bytes: int | None
    spans: tuple[Span, ...] = field(repr=False)

    @property
    def kernel_ms(self) -> float:
        return sum(kernel.time_ms or 0 for kernel in self.kernels)
