"""From `--input` and `--shape` to an array for each of a model's inputs."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from shadercache.cli.files import UNNAMED, read_arrays
from shadercache.cli.formats import format_shape
from shadercache.cli.output import print_notice
from shadercache.errors import InputError
from shadercache.graph import Array, TensorInfo
from shadercache.runtime.inputs import checked_inputs
from shadercache.tools.sample_inputs import (
    declared_axes,
    example_extent,
    example_shape,
    random_array,
)
from shadercache.uniforms.strides import Shape


@dataclass(frozen=True)
class InputOptions:
    """What the user gave, by the name of an input or, for a shape of one size, of an axis."""

    arrays: Mapping[str, Array]
    unnamed_file: Mapping[str, Array]
    """What a file that was given without a name holds."""
    shapes: Mapping[str, Shape]

    @classmethod
    def parse(cls, files: Sequence[str], shapes: Sequence[str]) -> Self:
        named = _by_name("--input", files)
        return cls(
            {name: _read_one(name, file) for name, file in named.items() if name != UNNAMED},
            _read(named[UNNAMED]) if UNNAMED in named else {},
            {name: _parse_shape(text) for name, text in _by_name("--shape", shapes).items()},
        )

    def given(self, inputs: Sequence[TensorInfo]) -> dict[str, Array]:
        """The user's arrays. A lone array suits a lone input, whatever its file calls it."""
        unnamed = self.unnamed_file
        if len(unnamed) == len(inputs) == 1:
            unnamed = dict(zip(_names(inputs), unnamed.values(), strict=True))
        if UNNAMED in unnamed:
            raise InputError(f"write --input NAME=FILE; the inputs are {_names(inputs)}")
        if not unnamed.keys() <= {*_names(inputs)}:
            raise InputError(
                f"the --input file holds {[*unnamed]}, but the inputs are {_names(inputs)}; "
                "--input NAME=FILE takes one array from it"
            )
        _require_known("--input", self.arrays, inputs)
        ranks = {info.name: len(info.shape or ()) for info in inputs}
        # One number also suits an input of one element, such as a speed of shape (1,).
        return {
            name: x if x.ndim else x.reshape((1,) * ranks[name])
            for name, x in {**unnamed, **self.arrays}.items()
        }

    def arrays_for(self, inputs: Sequence[TensorInfo], *, guess: bool = False) -> dict[str, Array]:
        """The user's arrays, and random ones for the rest. `guess` settles axes left open."""
        arrays = self.given(inputs)
        random = [info for info in inputs if info.name not in arrays]
        shapes = self._chosen_shapes(inputs, random)
        if both := sorted(shapes.keys() & arrays.keys()):
            raise InputError(f"--shape is for random inputs, but --input gives {both[0]!r}")
        shapes |= {name: array.shape for name, array in arrays.items()}

        axes = _named_axes(inputs, shapes) | self._chosen_axes(inputs)
        generator, extent = np.random.default_rng(0), example_extent(inputs)
        for info in random:
            shape = shapes.get(info.name, _settle(info, axes))
            if shape is None and guess:
                shape = example_shape(info, axes, extent)
            if shape is not None:
                arrays[info.name] = random_array(info, shape, generator)
        if unsettled := [info for info in random if info.name not in arrays]:
            raise InputError(_ask_for_shapes(unsettled, axes, extent))
        return checked_inputs(arrays, inputs)

    @contextmanager
    def making_up(
        self, *, guess: bool
    ) -> Iterator[Callable[[Sequence[TensorInfo]], dict[str, Array]]]:
        """Gives `arrays_for`, says what it makes up, and advises if the model then refuses."""
        made_up: dict[TensorInfo, Shape] = {}

        def arrays_for(inputs: Sequence[TensorInfo]) -> dict[str, Array]:
            arrays, given = self.arrays_for(inputs, guess=guess), self.given(inputs)
            made_up.update({x: arrays[x.name].shape for x in inputs if x.name not in given})
            if made_up:
                listed = ", ".join(_describe(x.name, arrays[x.name]) for x in made_up)
                print_notice("note", f"made up {listed}")
            return arrays

        try:
            yield arrays_for
        except InputError as error:
            if not made_up:
                raise
            raise InputError("\n".join([str(error), *_advice(made_up)])) from error

    def _chosen_shapes(
        self, inputs: Sequence[TensorInfo], random: Sequence[TensorInfo]
    ) -> dict[str, Shape]:
        axes = self._chosen_axes(inputs)
        shapes = {name: shape for name, shape in self.shapes.items() if name not in axes}
        unnamed = shapes.pop(UNNAMED, None)
        _require_known("--shape", shapes, inputs)
        if unnamed is None:
            return shapes
        still_open = [info for info in random if _settle(info, {}) is None]
        return dict.fromkeys(_names(still_open or random), unnamed) | shapes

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
        name, value = argument.split("=", 1) if "=" in argument else (UNNAMED, argument)
        if name in named:
            raise InputError(f"{option} is given twice {f'for {name!r}' if name else 'unnamed'}")
        named[name] = value
    return named


def _read(text: str) -> dict[str, Array]:
    """A file, or else a number."""
    if not os.path.exists(text):  # noqa: PTH110 - pathlib raises for a very long name
        if text.lower() in ("true", "false"):
            return {UNNAMED: np.array(text.lower() == "true")}
        for kind in (int, float):
            with suppress(ValueError):
                return {UNNAMED: np.array(kind(text))}
    return read_arrays(text)


def _read_one(name: str, file: str) -> Array:
    arrays = _read(file)
    if len(arrays) == 1:
        return next(iter(arrays.values()))
    if name not in arrays:
        raise InputError(f"{file!r} holds {[*arrays]}, and no array named {name!r}")
    return arrays[name]


def _parse_shape(text: str) -> Shape:
    """It may be as Python or a model viewer prints it: `(1, 3)`, `[1,3]` or `1x3`."""
    sizes = [size.strip() for size in re.split("[,x]", text.strip("()[], "))]
    if not all(re.fullmatch(r"\d{1,18}", size) for size in sizes):
        raise InputError(f"{text!r} is not a shape; write sizes with commas, such as 1,3,64,64")
    return tuple(map(int, sizes))


def _require_known(option: str, names: Iterable[str], inputs: Sequence[TensorInfo]) -> None:
    if unknown := sorted({*names} - {*_names(inputs)}):
        raise InputError(f"{option} names {unknown[0]!r}, but the inputs are {_names(inputs)}")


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


def _ask_for_shapes(inputs: Sequence[TensorInfo], axes: Mapping[str, int], extent: int) -> str:
    alike = defaultdict(list)
    choices: dict[str, Shape] = {}
    for info in inputs:
        alike["any shape" if info.shape is None else format_shape(info.shape)].append(info.name)
        declared, example = declared_axes(info), example_shape(info, axes, extent)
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
    return "\n".join(
        [
            "the model leaves some sizes open:",
            *lines,
            "Choose them, for example with:",
            f"  {_as_options(choices)}",
        ]
    )


def _as_options(shapes: Mapping[str, Shape]) -> str:
    return shlex.join(
        word
        for name, size in shapes.items()
        for word in ("--shape", f"{name}={format_shape(size)}")
    )


def _describe(name: str, array: Array) -> str:
    return f"{name} {array.shape}" if array.ndim else f"{name} = {array.item():g}"


def _advice(made_up: Mapping[TensorInfo, Shape]) -> Iterator[str]:
    yield "The made-up inputs may not suit the model; give real ones with --input NAME=FILE."
    if chosen := {x.name: shape for x, shape in made_up.items() if _settle(x, {}) is None}:
        yield "Its file does not say which sizes it takes, and many models need a longer axis."
        yield "Take them from its documentation, and change these:"
        yield f"  {_as_options(chosen)}"
