"""The rewrite of a plainly typed subset of WGSL to GLSL 430.

Every `let`, `var` and `const` states its type and its value, and a name is declared before it is
used. Anything outside the subset is rejected, never guessed. Line numbers are kept.

A `var<workgroup>` has no value until the shader writes one: only WGSL would set it to zero.
"""

from shadercache.programs.glsl.rewriter import to_glsl

__all__ = ["to_glsl"]
