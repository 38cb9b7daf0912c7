"""The declarations that only a profile loads, against wgpu's header."""

import importlib
import re

import pytest

from shadercache.backends.wgpu import timer as wgpu_timer
from tests.backends import test_wgpu_binding as binding


@pytest.fixture
def header():
    return importlib.import_module("wgpu.backends.wgpu_native")


@pytest.mark.parametrize(
    "name", ["QuerySetDescriptor", "PassTimestampWrites", "ComputePassDescriptor"]
)
def test_a_structure_is_laid_out_as_in_the_header(header, name):
    binding.test_a_structure_is_laid_out_as_in_the_header(header, getattr(wgpu_timer, name))


@pytest.mark.parametrize("name", ["BufferUsage_QueryResolve", "QueryType_Timestamp"])
def test_a_constant_is_the_headers(header, name):
    (value,) = re.findall(rf"WGPU{name} = (0x\w+)", header._ffi.get_wgpu_header())
    assert getattr(wgpu_timer, name) == int(value, 16)
