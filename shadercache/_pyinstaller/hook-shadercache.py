# ruff: noqa: N999 - PyInstaller prescribes the name
"""What PyInstaller cannot find by following `import` statements."""

from importlib.util import find_spec

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

# An application that wants the command line imports it, and PyInstaller sees that.
_NOT_LIBRARY = ("shadercache.__main__", "shadercache._pyinstaller", "shadercache.cli")
_EXTRAS = ("ai_edge_litert.interpreter", "obstore", "onnxruntime")

hiddenimports = [
    # The public names, the backends and the extras are imported by name, on first use.
    *collect_submodules("shadercache", lambda name: not name.startswith(_NOT_LIBRARY)),
    *(name for name in _EXTRAS if find_spec(name.partition(".")[0])),
    # It is never imported, but its native library is found beside it.
    "wgpu",
]

datas = [
    # The shaders, and the sources too. Their digest is part of a model's key, so with them the
    # application shares a cache with an ordinary installation, and keeps it when it is rebuilt.
    *collect_data_files("shadercache", include_py_files=True),
    # This one is loaded from its file, to spare the time of `import onnx`.
    *collect_data_files("onnx", include_py_files=True, includes=["onnx_ml_pb2.py"]),
    *copy_metadata("shadercache"),
]
