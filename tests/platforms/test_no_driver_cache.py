"""Drivers that keep no machine code, on which no start can be warm."""

from tests.platforms.machine import Machine


def assert_never_warm(machine):
    machine.command("precompile", "model.onnx")
    (verdict,) = machine.command("check", "model.onnx", status=1)
    assert all("the driver keeps no" in program["reason"] for program in verdict["programs"])

    for start in (machine.start(), machine.start()):
        assert start.compiled == start.programs == len(verdict["programs"]) > 0
        assert start.processes == 0
    assert machine.command("stats")["programs"] == 0


def test_swiftshader_is_right_and_never_warm(swiftshader, tmp_path):
    machine = Machine(tmp_path, swiftshader | {"SHADERCACHE_BACKEND": "wgpu"})
    assert_never_warm(machine)
    assert machine.mismatches() == []


def test_a_mesa_driver_with_no_disk_cache_is_never_warm(amd, tmp_path):
    variables = amd | {"SHADERCACHE_BACKEND": "wgpu", "RADV_DEBUG": "nocache"}
    assert_never_warm(Machine(tmp_path, variables))
