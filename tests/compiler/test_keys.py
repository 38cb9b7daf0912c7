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
