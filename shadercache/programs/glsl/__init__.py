"""The rewrite of a subset of WGSL to GLSL 430.

It works out the type of every expression, so that it can keep WGSL's meaning where GLSL's differs.
Anything outside the subset is rejected, never guessed. Line numbers are kept.

As on wgpu, a `var<workgroup>` has no value until the shader writes one.
"""

from shadercache.programs.glsl.rewriter import to_glsl

__all__ = ["to_glsl"]
