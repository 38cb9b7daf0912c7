"""Importing this makes OpenGL treat its cache as NVIDIA's documentation says its driver does.

It takes the least helpful reading: the one file is read as the driver starts, and written as it
exits. It tests shadercache's side, and says nothing about the real driver.
"""

import atexit
import os
import subprocess
from dataclasses import replace
from pathlib import Path

from shadercache.backends import nvidia
from shadercache.backends.gl import backend as opengl

_adapters, _link = opengl.adapters, opengl.OpenGlBackend._link
_known = set()


def _start():
    # Variables set with `putenv` are not in `os.environ`.
    script = 'printf %s "$__GL_SHADER_DISK_CACHE_PATH"'
    folder = subprocess.check_output(script, shell=True, text=True)
    if folder and Path(folder).is_dir() and "STAND_IN_IGNORES_THE_PATH" not in os.environ:
        file = Path(folder, "GLCache/0d1e/9f8a/shadercache.bin")
        file.parent.mkdir(parents=True, exist_ok=True)
        _known.update(file.read_text().split() if file.exists() else ())
        atexit.register(lambda: file.write_text(" ".join(sorted(_known))))
    return [replace(a, device=replace(a.device, driver="NVIDIA 550.1")) for a in _adapters()]


def _compile(backend, shader, *forms):
    if shader.name not in _known:
        _known.add(shader.name)
        with Path("compiled").open("a") as log:
            print(shader.name, file=log)
    return _link(backend, shader, *forms)


opengl.adapters, opengl.OpenGlBackend._link = _start, _compile
nvidia.is_installed = lambda: True
