"""The arguments and options that several commands share. `None` leaves it to the library."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Context, Option

from shadercache.system.pipes import drain_if_pipe


def copy_if_piped(context: Context, model: Path | None) -> Path | None:
    """Put a piped model in a temporary file, because commands read a model more than once."""
    content = drain_if_pipe(model)
    if model is None or not isinstance(content, bytes):
        return model
    from tempfile import TemporaryDirectory

    copy = Path(context.with_resource(TemporaryDirectory(prefix="shadercache-")), model.name)
    copy.write_bytes(content)
    return copy


def _device(text: str | None) -> str | None:
    """Names match in any case already, and the word `hardware` must too."""
    name = text and text.strip()
    return "hardware" if name and name.lower() == "hardware" else name


def _backend(*choices: str) -> Any:
    def parse(text: str) -> str:
        if (name := text.strip().lower()) not in choices:
            raise BadParameter(f"{text!r} is not one of {', '.join(map(repr, choices))}.")
        return name

    return Option(
        metavar="NAME",
        parser=parse,
        autocompletion=lambda: list(choices),
        help=f"{', '.join(choices[:-1])} or {choices[-1]}. Default: $SHADERCACHE_BACKEND, or auto.",
    )


ModelFile = Annotated[
    Path, Argument(metavar="MODEL", callback=copy_if_piped, help="An ONNX or TFLite file.")
]
Backend = Annotated[
    Literal["auto", "wgpu", "moderngl"] | None, _backend("auto", "wgpu", "moderngl")
]
BackendOrCpu = Annotated[
    Literal["auto", "wgpu", "moderngl", "cpu"] | None, _backend("auto", "wgpu", "moderngl", "cpu")
]
DeviceName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        callback=_device,
        help="Part of a device's name, or 'hardware'. Default: $SHADERCACHE_DEVICE, or the best.",
    ),
]
CacheDir = Annotated[
    Path | None,
    Option(metavar="DIR", help="Default: $SHADERCACHE_DIR, or your user's cache folder."),
]
Workers = Annotated[
    int | None,
    Option(metavar="N", min=0, help="Processes to compile in; 0 for none. Default: one a core."),
]
InputFiles = Annotated[
    list[str] | None,
    Option(
        "--input",
        "-i",
        metavar="[NAME=]FILE",
        help="A .npy or .npz file, - for standard input, or a number. Default: made-up inputs.",
    ),
]
Shapes = Annotated[
    list[str] | None,
    Option(
        "--shape",
        metavar="[NAME=]1,3,64,64",
        help="The shape of a random input; with no name, of every one that has open axes. "
        "AXIS=N sets a named axis.",
    ),
]
Trace = Annotated[
    Path | None, Option(metavar="FILE", help="Save a Chrome trace, which Perfetto opens.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
