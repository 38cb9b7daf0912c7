"""From `--input` and `--shape` to an array for each of a model's inputs."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from shadercache.cli.arrays import read_array
from shadercache.cli.formats import format_shape
from shadercache.errors import InputError
from shadercache.graph import Array, TensorInfo
from shadercache.runtime.inputs import checked_inputs
from shadercache.runtime.seeded import declared_axes, example_shape, random_array
from shadercache.uniforms.strides import Shape

T = TypeVar("T")

_UNNAMED = ""


@dataclass(frozen=True)
class InputOptions:
    """What the user gave, by the name of an input or, for a shape of one size, of an axis."""

    arrays: Mapping[str, Array]
    shapes: Mapping[str, Shape]

    @classmethod
    def parse(cls, files: Sequence[str], shapes: Sequence[str]) -> Self:
        return cls(
            {name: read_array(file) for name, file in _by_name("--input", files).items()},
            {name: _parse_shape(text) for name, text in _by_name("--shape", shapes).items()},
        )

    def arrays_for(self, inputs: Sequence[TensorInfo], *, guess: bool = False) -> dict[str, Array]:
        """The user's arrays, and random ones for the rest. `guess` settles axes left open."""
        arrays = _assign("--input", self.arrays, inputs, unnamed_to=inputs[:1])
        if _UNNAMED in self.arrays and len(inputs) != 1:
            raise InputError(f"write --input NAME=FILE; the inputs are {_names(inputs)}")
        random = [info for info in inputs if info.name not in arrays]
        still_open = [info for info in random if _settle(info, {}) is None]
        chosen_axes = self._chosen_axes(inputs)
        whole = {name: shape for name, shape in self.shapes.items() if name not in chosen_axes}
        shapes = _assign("--shape", whole, inputs, unnamed_to=still_open or random)
        if both := sorted(shapes.keys() & arrays.keys()):
            raise InputError(f"--shape is for random inputs, but --input gives {both[0]!r}")
        shapes |= {name: array.shape for name, array in arrays.items()}

        axes = _named_axes(inputs, shapes) | chosen_axes
        generator = np.random.default_rng(0)
        for info in random:
            shape = shapes.get(info.name, _settle(info, axes))
            if shape is None and guess:
                shape = example_shape(info, axes)
            if shape is not None:
                arrays[info.name] = random_array(info, shape, generator)
        if unsettled := [info for info in random if info.name not in arrays]:
            raise InputError(_ask_for_shapes(unsettled, axes))
        return checked_inputs(arrays, inputs)

    def gives(self, name: str) -> bool:
        return name in self.arrays or _UNNAMED in self.arrays

    @contextmanager
    def guessing(self) -> Iterator[Callable[[Sequence[TensorInfo]], dict[str, Array]]]:
        """Gives `arrays_for` with guesses, and owns up to them if the model then refuses."""
        arrays: dict[str, Array] = {}

        def guess(inputs: Sequence[TensorInfo]) -> dict[str, Array]:
            arrays.update(self.arrays_for(inputs, guess=True))
            return arrays

        try:
            yield guess
        except InputError as error:
            if len(arrays) <= len(self.arrays):
                raise
            shapes = ", ".join(f"{name} {x.shape}" for name, x in arrays.items())
            raise InputError(
                f"{error}\nThe inputs were {shapes}\n"
                "Some were made up, and may not suit the model; use --shape or --input."
            ) from error

    def _chosen_axes(self, inputs: Sequence[TensorInfo]) -> dict[str, int]:
        axes = {axis for info in inputs for axis in info.shape or ()} - set(_names(inputs))
        return {
            name: shape[0]
            for name, shape in self.shapes.items()
            if name in axes and len(shape) == 1
        }


def _by_name(option: str, arguments: Sequence[str]) -> dict[str, str]:
    named: dict[str, str] = {}
    for argument in arguments:
        name, value = argument.split("=", 1) if "=" in argument else (_UNNAMED, argument)
        if name in named:
            raise InputError(f"{option} is given twice {f'for {name!r}' if name else 'unnamed'}")
        named[name] = value
    return named


def _parse_shape(text: str) -> Shape:
    """It may be as Python or a model viewer prints it: `(1, 3)`, `[1,3]` or `1x3`."""
    sizes = [size.strip() for size in re.split("[,x]", text.strip("()[], "))]
    if not all(re.fullmatch(r"\d{1,18}", size) for size in sizes):
        raise InputError(f"{text!r} is not a shape; write sizes with commas, such as 1,3,64,64")
    return tuple(map(int, sizes))


def _assign(
    option: str,
    given: Mapping[str, T],
    inputs: Sequence[TensorInfo],
    unnamed_to: Sequence[TensorInfo],
) -> dict[str, T]:
    named = {name: value for name, value in given.items() if name != _UNNAMED}
    if unknown := sorted(named.keys() - {info.name for info in inputs}):
        raise InputError(f"{option} names {unknown[0]!r}, but the inputs are {_names(inputs)}")
    return {info.name: given[_UNNAMED] for info in unnamed_to if _UNNAMED in given} | named


def _names(inputs: Sequence[TensorInfo]) -> list[str]:
    return [info.name for info in inputs]


def _named_axes(inputs: Sequence[TensorInfo], shapes: Mapping[str, Shape]) -> dict[str, int]:
    """The sizes that known shapes give to named axes, so that a mask can follow its tokens."""
    return {
        axis: extent
        for info in inputs
        for axis, extent in zip(declared_axes(info), shapes.get(info.name, ()), strict=False)
        if isinstance(axis, str)
    }


def _settle(info: TensorInfo, axes: Mapping[str, int]) -> Shape | None:
    known = all(isinstance(axis, int) or axis in axes for axis in declared_axes(info))
    return example_shape(info, axes) if known else None


def _ask_for_shapes(inputs: Sequence[TensorInfo], axes: Mapping[str, int]) -> str:
    alike = defaultdict(list)
    choices: dict[str, Shape] = {}
    for info in inputs:
        alike["any shape" if info.shape is None else format_shape(info.shape)].append(info.name)
        declared, example = declared_axes(info), example_shape(info, axes)
        if None in declared:
            choices[info.name] = example
            continue
        for axis, size in zip(declared, example, strict=True):
            if isinstance(axis, str) and axis not in axes:
                choices.setdefault(axis, (size,))
    lines = [
        f"  {shape} for {first!r}" + f" and {len(others)} more" * bool(others)
        for shape, (first, *others) in alike.items()
    ]
    options = shlex.join(
        word
        for name, size in choices.items()
        for word in ("--shape", f"{name}={format_shape(size)}")
    )
    return "\n".join(
        [
            "the model leaves some sizes open:",
            *lines,
            "Choose them, for example with:",
            f"  {options}",
        ]
    )
