"""Choosing a class of kernels, and what each class as a whole must do."""

import re

import numpy as np
import pytest

import shadercache as sc
from bench.models import MODELS
from bench.models.reference import Reference, mismatches
from shadercache.device import Device, Limits, Target, kernel_class_of
from shadercache.programs import catalogue
from tests.operators.building import Input, build, onnx_type, op

SQUARE = np.ones((2, 2), np.float32)


def model_of(result):
    model, _ = build(result)
    model.graph.output[0].type.tensor_type.elem_type = onnx_type(SQUARE.dtype)
    return model


def shared_bytes(wgsl):
    constants = {}
    for name, value in re.findall(r"^const (\w+): i32 = (.+);", wgsl, re.MULTILINE):
        constants[name] = int(eval(value, constants))
    aliases = dict(re.findall(r"^alias (\w+) = (.+);", wgsl, re.MULTILINE))
    sizes = {"i32": 4, "f32": 4, "atomic<i32>": 4, "vec4<f32>": 16, "mat4x4<f32>": 64}

    def size_of(type):
        if array := re.fullmatch(r"array<(.+), (\w+)>", type):
            return size_of(array[1]) * eval(array[2], constants)
        return sizes[aliases.get(type, type)]

    return sum(map(size_of, re.findall(r"^var<workgroup> \w+: (.+);", wgsl, re.MULTILINE)))


def test_every_program_stays_inside_the_default_limits_of_webgpu(device_class):
    for shader in catalogue(Target(device_class, Limits(2**27, 65535))):
        assert int(re.search(r"@workgroup_size\((\d+)\)", shader.wgsl)[1]) <= 256, shader.name
        assert shader.wgsl.count("var<storage") <= 8, shader.name
        assert shared_bytes(shader.wgsl) <= 16_384, shader.name


def test_a_whole_network_matches_onnx_runtime(backend):
    selfie = MODELS["selfie-landscape"]
    inputs = selfie.inputs(selfie.shapes[0])
    with sc.load(selfie.fetch(), backend=backend, workers=0) as model:
        assert not mismatches(model.run(inputs), Reference(selfie.fetch()).run(inputs))


def test_only_the_hardware_class_shares_memory(backend, device_class):
    x = Input(SQUARE)
    with sc.load(
        model_of(op.ReduceSum(op.Softmax(op.MatMul(x, x)))), backend=backend, workers=0
    ) as model:
        sharing = {each.name for each in model.programs if "Barrier" in each.source}
    cooperative = {"matrix", "matrix_few_rows", "matrix_small_tiles", "reduce", "softmax"}
    assert sharing == (cooperative if device_class == "hardware" else set())


def test_without_the_switch_the_device_decides(device_class, monkeypatch):
    monkeypatch.delenv("SHADERCACHE_KERNELS")
    assert kernel_class_of(Device("wgpu", "any", "any", device_class == "software")) == device_class


def test_a_misspelt_class_is_refused_with_the_choices(device_class, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_KERNELS", device_class[:4])
    with pytest.raises(sc.DeviceError, match=r'SHADERCACHE_KERNELS .* "software" or "hardware"'):
        sc.load(model_of(op.Relu(Input(SQUARE))), workers=0)
