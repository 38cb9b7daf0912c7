"""Every kernel and its variants. This list is the catalogue: no model needs another program."""

from shadercache.device import DeviceClass, Shader
from shadercache.programs.kernel import Kernel, shader_of
from shadercache.programs.kernels import elementwise, lines, movement, reductions, windows

KERNELS = tuple(
    value
    for family in (elementwise, lines, movement, reductions, windows)
    for value in vars(family).values()
    if isinstance(value, Kernel)
)


def catalogue(device_class: DeviceClass) -> tuple[Shader, ...]:
    return tuple(shader_of(program, device_class) for kernel in KERNELS for program in kernel)
