"""Every kernel and its variants. This list is the catalogue: no model needs another program."""

from shadercache.device import Shader, Target
from shadercache.programs.kernel import Kernel, shaders_of
from shadercache.programs.kernels import (
    attention,
    elementwise,
    lines,
    movement,
    packed,
    reductions,
    textures,
    windows,
)

_DECLARED = tuple(
    value
    for family in (attention, elementwise, lines, movement, packed, reductions, textures, windows)
    for value in vars(family).values()
    if isinstance(value, Kernel)
)
KERNELS = (*_DECLARED, *(program.kernel for program in packed.PACKED_MATRIX))


def catalogue(target: Target) -> tuple[Shader, ...]:
    return shaders_of((program for kernel in KERNELS for program in kernel), target)


def conversions(target: Target) -> tuple[Shader, ...]:
    """Return the programs that convert arrays on a device that belongs to the host."""
    return shaders_of((*textures.FROM_TEXELS, *textures.TO_TEXELS, *movement.COPY), target)
