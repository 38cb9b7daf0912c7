from dataclasses import fields, replace

import pytest

from shadercache.backends.identity import identify
from shadercache.cache import ProgramEntry, Store
from shadercache.compiler.keys import model_key, program_key
from shadercache.compiler.lookup import look_up
from shadercache.device import Device, Identity, Limits, Target
from tests.backends.tiny_shaders import ADD, shader

SOFTWARE, HARDWARE = (Target(each, Limits(2**27, 65535)) for each in ("software", "hardware"))
IDENTITY = Identity("wgpu", "1.0", "GPU", "Mesa 22", "x86_64", "")


@pytest.mark.parametrize("part", [field.name for field in fields(Identity)])
def test_each_part_of_the_identity_changes_the_keys(part):
    other = replace(IDENTITY, **{part: "another"})
    assert program_key("text", other) != program_key("text", IDENTITY)
    assert model_key("model", other, SOFTWARE) != model_key("model", IDENTITY, SOFTWARE)


def test_the_content_changes_the_keys():
    assert program_key("a", IDENTITY) != program_key("b", IDENTITY)
    assert model_key("a", IDENTITY, SOFTWARE) != model_key("b", IDENTITY, SOFTWARE)
    assert model_key("a", IDENTITY, SOFTWARE) != model_key("a", IDENTITY, HARDWARE)


def test_parts_do_not_run_together():
    one, other = (
        replace(IDENTITY, device="a", driver="bc"),
        replace(IDENTITY, device="ab", driver="c"),
    )
    assert program_key("text", one) != program_key("text", other)


def test_a_setting_that_changes_generated_code_is_part_of_the_identity(monkeypatch):
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", "128")
    identity = identify(Device("wgpu", "llvmpipe", "Mesa", software=True), "llvmpipe", "1.0")
    assert "LP_NATIVE_VECTOR_WIDTH=128" in identity.settings


@pytest.mark.parametrize(
    ("identity", "wanted", "reason"),
    [
        (IDENTITY, ADD, None),
        (IDENTITY, shader("other", "a[i]"), "not in the cache"),
        (IDENTITY, shader("add", "a[i]"), "the shader's text changed"),
        (replace(IDENTITY, driver="Mesa 26"), ADD, "driver changed: Mesa 22 -> 26"),
        (replace(IDENTITY, settings="X=1"), ADD, "settings changed: none -> X=1"),
        (
            replace(IDENTITY, backend="moderngl", driver="GL"),
            ADD,
            "backend changed: wgpu -> moderngl",
        ),
    ],
)
def test_a_miss_names_what_differs(tmp_path, identity, wanted, reason):
    key = program_key(ADD.wgsl, IDENTITY)
    with Store(tmp_path) as store:
        store.put_program(ProgramEntry("add", key, ADD.wgsl, IDENTITY, 0.1, False, {}))
        assert look_up(store, identity, wanted).reason == reason


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("AMD Radeon RX 6800 (radeonsi, navi21, LLVM 15.0.6{})", ", DRM 3.49, 6.1.0-18-amd64"),
        ("Radeon RX 580 (POLARIS10{}, LLVM 11.0.1)", ", DRM 3.40.0, 5.10.0-8-amd64"),
    ],
)
def test_an_entry_whose_identity_names_a_kernel_hits_under_any_kernel(tmp_path, name, kernel):
    old = replace(IDENTITY, device=name.format(kernel))
    renderer = name.format(", DRM 3.61, 6.12.9+bpo-amd64")
    new = replace(IDENTITY, device=identify(Device("wgpu", "", "", False), renderer, "").device)
    assert new.device == name.format("")
    with Store(tmp_path) as store:
        key, files = program_key(ADD.wgsl, old), {"ab/cd": b"code"}
        store.put_program(ProgramEntry("add", key, ADD.wgsl, old, 0.1, False, files))
        assert look_up(store, new, ADD).entry.files == files
