"""Kernel templates, the catalogue of their programs, and the rewrite to GLSL."""

from shadercache.programs.kernel import Kernel, Program, opcodes, shader_of, shaders_of
from shadercache.programs.kernels import catalogue, conversions

__all__ = ["Kernel", "Program", "catalogue", "conversions", "opcodes", "shader_of", "shaders_of"]
