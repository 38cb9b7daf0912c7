"""Our declarations of wgpu-native, against the header as the wgpu package itself parses it."""

import ctypes
import importlib
import re
import sys

import pytest

from shadercache.backends import open_backend
from shadercache.backends.wgpu import functions as wgpu_functions
from shadercache.backends.wgpu import structs as wgpu_structs
from tests.backends.fresh_process import fresh
from tests.backends.tiny_shaders import ADD

STRUCTS = [
    value
    for value in vars(wgpu_structs).values()
    if isinstance(value, type) and issubclass(value, ctypes.Structure)
]


@pytest.fixture
def header():
    return importlib.import_module("wgpu.backends.wgpu_native")


@pytest.mark.parametrize("struct", STRUCTS, ids=lambda struct: struct.__name__)
def test_a_structure_is_laid_out_as_in_the_header(header, struct):
    ffi = header.ffi
    declared = ffi.typeof(f"WGPU{struct.__name__}")
    theirs = {name: (field.offset, ffi.sizeof(field.type)) for name, field in declared.fields}
    named = [name for name, _ in struct._fields_ if not name.startswith("_")]
    ours = {name: (getattr(struct, name).offset, getattr(struct, name).size) for name in named}
    assert ours == {name: theirs[name] for name in named}
    assert ctypes.sizeof(struct) == ffi.sizeof(declared)


def test_a_packed_bind_group_entry_reads_back_through_the_header(header):
    ffi, packed = header.ffi, wgpu_structs.pack_bind_group_entry(0, 1, 2, 3, 4, 5, 6)
    entry = ffi.from_buffer("WGPUBindGroupEntry *", packed)
    names = ("nextInChain", "binding", "buffer", "offset", "size", "sampler", "textureView")
    assert [int(ffi.cast("size_t", getattr(entry, name))) for name in names] == list(range(7))
    assert len(packed) == ffi.sizeof("WGPUBindGroupEntry")


def test_the_constants_are_the_headers(header):
    ours = {n: v for n, v in vars(wgpu_functions).items() if isinstance(v, int) and n[0] != "_"}
    assert len(ours) > 10
    text = header._ffi.get_wgpu_header()
    theirs = {n: int(v, 16) for n, v in re.findall(r"WGPU(\w+) = (0x\w+)", text)}
    theirs |= {n: 1 << int(v) for n, v in re.findall(r"WGPU(\w+) = 1 << (\d+);", text)}
    assert ours == {name: theirs[name] for name in ours}


def _build_beside_the_hosts_wgpu():
    open_backend("wgpu").build(ADD)
    imported = sorted({"wgpu", "cffi"} & set(sys.modules))
    import wgpu.utils

    device = wgpu.utils.get_default_device()
    buffer = device.create_buffer_with_data(data=b"host", usage="COPY_SRC")
    return imported, bytes(device.queue.read_buffer(buffer)).decode()


def test_the_python_binding_is_never_imported_and_still_works_for_the_host():
    assert fresh(_build_beside_the_hosts_wgpu) == [[], "host"]
