"""From `--input` and `--shape` to an array for each of a model's inputs."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from shadercache.cli.files import UNNAMED, exists, read_arrays
from shadercache.cli.formats import format_shape
from shadercache.cli.output import print_notice
from shadercache.errors import InputError
from shadercache.graph import Array, TensorInfo, read_model
from shadercache.runtime.inputs import checked_inputs
from shadercache.tools.sample_inputs import random_array
from shadercache.tools.sample_shapes import declared_axes, example_shapes, size_of
from shadercache.uniforms.strides import Shape


@dataclass(frozen=True)
class InputOptions:
    """What the user gave, by the name of an input or, for a shape of one size, of an axis."""

    arrays: Mapping[str, Array]
    unnamed_file: Mapping[str, Array]
    """What a file that was given without a name holds."""
    shapes: Mapping[str, Shape]
    files: Sequence[str]
    """The files that the arrays came from."""

    @classmethod
    def parse(cls, files: Sequence[str], shapes: Sequence[str], model: Path | None) -> Self:
        named = _by_name("--input", (_split_input(argument, model) for argument in files))
        sizes = _by_name("--shape", (argument.rpartition("=")[::2] for argument in shapes))
        return cls(
            {name: _read_one(name, file) for name, file in named.items() if name != UNNAMED},
            _read(named[UNNAMED]) if UNNAMED in named else {},
            {name: _parse_shape(text) for name, text in sizes.items()},
            list(named.values()),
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
        examples = example_shapes(inputs, shapes, axes)
        unsettled = [x for x in random if x.name not in shapes and not _is_settled(x, axes)]
        if unsettled and not guess:
            raise InputError(_ask_for_shapes(unsettled, axes, examples))
        generator = np.random.default_rng(0)
        arrays |= {x.name: random_array(x, examples[x.name], generator) for x in random}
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
        still_open = [info for info in random if not _is_settled(info, {})]
        return dict.fromkeys(_names(still_open or random), unnamed) | shapes

    def _chosen_axes(self, inputs: Sequence[TensorInfo]) -> dict[str, int]:
        axes = {axis for info in inputs for axis in info.shape or ()} - set(_names(inputs))
        return {
            name: shape[0]
            for name, shape in self.shapes.items()
            if name in axes and len(shape) == 1
        }


def _split_input(argument: str, model: Path | None) -> tuple[str, str]:
    """Split `NAME=FILE`. A file's own name may have the sign too, as `lr=0.1.npy` does."""
    name, sign, file = argument.partition("=")
    if not sign:
        return UNNAMED, argument
    if not exists(argument):
        return name, file if exists(file) else file.strip()
    is_input = model and exists(file) and name in _names(read_model(model).inputs)
    return (name, file) if is_input else (UNNAMED, argument)


def _by_name(option: str, pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    named: dict[str, str] = {}
    for spaced, value in pairs:
        name = spaced.strip()
        if name in named:
            raise InputError(f"{option} is given twice {f'for {name!r}' if name else 'unnamed'}")
        named[name] = value
    return named


def _read(text: str) -> dict[str, Array]:
    """A file, or else a number."""
    if not exists(text):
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
    """It may be as Python or a model viewer prints it: `(1, 3)`, `[1,3]`, `1x3` or `1 3`."""
    sizes = re.split(r" ?[,xX\u00d7] ?| ", " ".join(text.split()).strip("()[], "))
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


def _is_settled(info: TensorInfo, axes: Mapping[str, int]) -> bool:
    return all(size_of(axis, axes) is not None for axis in declared_axes(info))


def _ask_for_shapes(
    inputs: Sequence[TensorInfo], axes: Mapping[str, int], examples: Mapping[str, Shape]
) -> str:
    alike = defaultdict(list)
    whole: dict[str, Shape] = {}
    sizes: dict[str, int] = {}
    for info in inputs:
        alike["any shape" if info.shape is None else format_shape(info.shape)].append(info.name)
        declared, example = declared_axes(info), examples[info.name]
        if None in declared:
            whole[info.name] = example
            continue
        for axis, size in zip(declared, example, strict=True):
            if isinstance(axis, str) and size_of(axis, axes) is None:
                sizes.setdefault(axis, size)
    # A formula such as "s51 + s27" follows from its names.
    names = {axis: size for axis, size in {**axes, **sizes}.items() if axis.isidentifier()}
    free = (axis for axis in sizes if axis in names or size_of(axis, names) is None)
    choices = {axis: (sizes[axis],) for axis in free} | whole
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
    if chosen := {x.name: shape for x, shape in made_up.items() if not _is_settled(x, {})}:
        yield "Its file does not say which sizes it takes, and many models need a longer axis."
        yield "Take them from its documentation, and change these:"
        yield f"  {_as_options(chosen)}"
