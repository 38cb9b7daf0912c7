"""The arguments and options that several commands share. `None` leaves it to the library."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="An ONNX or TFLite file.")]
Backend = Annotated[
    Literal["auto", "wgpu", "moderngl"] | None,
    Option(metavar="NAME", help="auto, wgpu or moderngl. Default: $SHADERCACHE_BACKEND, or auto."),
]
BackendOrCpu = Annotated[
    Literal["auto", "wgpu", "moderngl", "cpu"] | None,
    Option(
        metavar="NAME", help="auto, wgpu, moderngl or cpu. Default: $SHADERCACHE_BACKEND, or auto."
    ),
]
DeviceName = Annotated[
    str | None,
    Option(
        metavar="NAME",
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
        help="An input in a .npy file, several in a .npz, or a number. Default: made-up ones.",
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
