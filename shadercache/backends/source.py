"""The text that a backend hands to its driver."""

from functools import cache

from shadercache.device import Shader


@cache
def source_for(backend: str, shader: Shader) -> str:
    if backend == "wgpu":
        return shader.wgsl
    from shadercache.programs.glsl import to_glsl

    return to_glsl(shader.wgsl)
