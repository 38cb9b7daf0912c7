"""The parts of a device's identity that its driver does not report."""

import hashlib
import os
import platform
import re
from dataclasses import replace
from pathlib import Path

from shadercache.device import Device, Identity

CODE_GENERATION_VARIABLES = (
    "ACO_DEBUG",
    "AMD_DEBUG",
    "GALLIUM_OVERRIDE_CPU_CAPS",
    "GALLIVM_PERF",
    "INTEL_DEBUG",
    "LP_NATIVE_VECTOR_WIDTH",
    "MESA_EXTENSION_OVERRIDE",
    "MESA_GLSL_VERSION_OVERRIDE",
    "MESA_GL_VERSION_OVERRIDE",
    "RADV_DEBUG",
    "RADV_PERFTEST",
)
# Other flags come and go with the kernel and the hypervisor, and change no generated code.
_INSTRUCTION_SETS = ("sse", "ssse", "avx", "fma", "f16c", "bmi", "popcnt", "asimd", "neon", "sve")
# AMD's OpenGL drivers name the kernel's interface and release, which change no generated code.
_KERNEL = re.compile(r"(, )?\bDRM [\d.]+((, | / )\d[^,)]*)?")


def identify(device: Device, name: str, backend_version: str) -> Identity:
    """`name` is the driver's own name for the device, which identical GPUs share."""
    settings = (
        f"{key}={os.environ[key]}" for key in CODE_GENERATION_VARIABLES if key in os.environ
    )
    return Identity(
        backend=device.backend,
        backend_version=backend_version,
        device=without_kernel(name),
        driver=device.driver,
        processor=_processor() if device.software else _architecture(),
        settings=" ".join(settings),
    )


def without_kernel(name: str) -> str:
    return _KERNEL.sub("", name)


def current_form(identity: Identity) -> Identity:
    """Return a stored identity as this release would write it. Release 0.1.0 kept the kernel."""
    return replace(identity, device=without_kernel(identity.device))


def _architecture() -> str:
    """On Windows, `platform.machine` starts a process or a WMI query to give the same answer."""
    return os.environ.get("PROCESSOR_ARCHITECTURE", "") if os.name == "nt" else platform.machine()


def _processor() -> str:
    """A software driver generates code for this processor's instruction sets."""
    try:
        with Path("/proc/cpuinfo").open(encoding="ascii", errors="replace") as lines:
            flags = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    except OSError:
        return platform.processor() or platform.machine()
    features = " ".join(sorted(f for f in flags.split() if f.startswith(_INSTRUCTION_SETS)))
    return f"{platform.machine()} {hashlib.sha256(features.encode()).hexdigest()[:8]}"
