"""A kernel's declaration, and the programs that it stands for."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import product
from pathlib import Path

from shadercache.device import Feature, KernelClass, Shader, Target
from shadercache.uniforms import I32, FieldType, Parameters

Constant = bool | int | float | str
"""A number or truth value becomes a WGSL `const`, and the name of a type an `alias`."""

UNGUARDED = "// unguarded"
"""A last line by which a shader vouches that it needs none of WGSL's run-time guards.

It never divides by zero, shifts by 32, converts a float that is out of range, or indexes past the
end of a local array. The rewrite to GLSL then adds no checks.
"""

_SOFTWARE_STAND_INS = {"rounding": "native_rounding", "halves": "shifted_halves"}
"""Files that every kernel of the software class takes in place of others."""


@cache
def shader_text(name: str) -> str:
    return (Path(__file__).with_name("shaders") / f"{name}.wgsl").read_text(encoding="utf-8")


@cache
def opcodes(table: str) -> dict[str, int]:
    """The opcodes of a table: a shader file with one `case` for each operator."""
    names = re.findall(r"^ *case (\w+):", shader_text(table), re.MULTILINE)
    return {name: number for number, name in enumerate(names, 1)}


@dataclass(frozen=True)
class Tuning:
    """What a kernel does its own way on one class of device."""

    lanes: int = 64
    """The size of a workgroup."""
    core: Sequence[str] = ()
    """Files that follow the kernel's body, and call it as their hooks."""
    constants: Mapping[str, int] = field(default_factory=dict)
    requires: frozenset[Feature] = frozenset()
    entry: str = "entry"
    """The file with the entry point."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """A body that defines `fn run(group: i32, lane: i32)`, and all that the body may name.

    The bindings, the parameter struct `params`, its packer and the entry point follow from this.
    """

    name: str
    body: Sequence[str]
    """Files of `shaders/`, each after those that it calls."""
    writes: Mapping[str, str]
    reads: Mapping[str, str]
    """The element type of each array. A launch binds those written, then those read."""
    scalars: Mapping[str, FieldType]
    varies: Mapping[str, Sequence[Constant]] = field(default_factory=dict)
    software: Tuning | None = field(default_factory=Tuning)
    """None for a kernel that only hardware needs."""
    hardware: Tuning = field(default_factory=Tuning)
    preferred: Tuning | None = None
    """Takes the place of `hardware` on a target that has the features which it requires."""
    constants: Mapping[str, Constant] = field(default_factory=dict)
    preface: str = ""
    """A user's own text. It opens the shader, so that a driver cites its lines by their numbers."""
    start: str = "run"
    """The function that the entry point calls."""

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters({**self.scalars, "workgroups": I32})

    @cached_property
    def _programs(self) -> dict[tuple[Constant, ...], "Program"]:
        return {choice: Program(self, choice) for choice in product(*self.varies.values())}

    def __getitem__(self, choice: Constant | tuple[Constant, ...]) -> "Program":
        return self._programs[choice if isinstance(choice, tuple) else (choice,)]

    def __iter__(self) -> Iterator["Program"]:
        return iter(self._programs.values())

    def serves(self, target: Target | None) -> bool:
        """Whether plans for `target` may launch it; with none, whether those for any device may."""
        return self.software is not None or bool(target and target.kernel_class == "hardware")

    def tuning(self, target: Target) -> Tuning:
        if target.kernel_class == "software":
            assert self.software, f"the software class has no {self.name}"
            return self.software
        if self.preferred and self.preferred.requires <= target.features:
            return self.preferred
        return self.hardware

    def lanes(self, target: Target) -> int:
        return self.tuning(target).lanes


@dataclass(frozen=True, eq=False)
class Program:
    """A kernel with a value for each constant that it varies over."""

    kernel: Kernel
    choice: tuple[Constant, ...]
    only_for: KernelClass | None = None
    """Set where an operator declares a program that it launches on one class of device alone."""

    @property
    def name(self) -> str:
        return "_".join(map(str, (self.kernel.name, *self.choice)))


def only_for(kernel_class: KernelClass, programs: Iterable[Program]) -> list[Program]:
    return [Program(each.kernel, each.choice, kernel_class) for each in programs]


def launchable(programs: Iterable[Program], target: Target | None) -> list[Program]:
    """Return those that a plan for `target` can launch, once each and in their order."""
    classes = (None, target.kernel_class if target else "software")
    wanted = [each for each in programs if each.only_for in classes and each.kernel.serves(target)]
    return list(dict.fromkeys(each.kernel[each.choice] for each in wanted))


def shaders_of(programs: Iterable[Program], target: Target) -> tuple[Shader, ...]:
    """Return the shaders of those programs that a plan for `target` can launch."""
    return tuple(shader_of(each, target) for each in launchable(programs, target))


@cache
def shader_of(program: Program, target: Target) -> Shader:
    kernel = program.kernel
    tuning = kernel.tuning(target)
    stand_ins = _SOFTWARE_STAND_INS if target.kernel_class == "software" else {}
    parts = [stand_ins.get(part, part) for part in (*kernel.body, *tuning.core)]
    constants: dict[str, Constant] = {"LANES": tuning.lanes, **tuning.constants, **kernel.constants}
    constants.update(zip(kernel.varies, program.choice, strict=True))
    for part in parts:
        constants |= opcodes(part)
    arrays = {**kernel.writes, **kernel.reads}
    entry = shader_text(tuning.entry).replace("LANES", str(tuning.lanes))
    wgsl = [
        *([kernel.preface] if kernel.preface else []),
        f"// {program.name}",
        *(_constant(name, value) for name, value in constants.items()),
        kernel.parameters.declaration("Params"),
        _binding(0, "params", "Params", writable=False),
        *(
            _binding(number, name, f"array<{element}>", name in kernel.writes)
            for number, (name, element) in enumerate(arrays.items(), 1)
        ),
        "",
        *map(shader_text, parts),
        entry.replace("run(", f"{kernel.start}("),
        *([] if kernel.preface else [UNGUARDED, ""]),
    ]
    writable = tuple(name in kernel.writes for name in arrays)
    return Shader(program.name, "\n".join(wgsl), kernel.parameters.nbytes, writable)


def _constant(name: str, value: Constant) -> str:
    if isinstance(value, str):
        return f"alias {name} = {value};"
    kind = "bool" if isinstance(value, bool) else "f32" if isinstance(value, float) else "i32"
    return f"const {name}: {kind} = {str(value).lower()};"


def _binding(number: int, name: str, element: str, writable: bool) -> str:
    access = "read_write" if writable else "read"
    return f"@group(0) @binding({number}) var<storage, {access}> {name}: {element};"
