"""RADV and radeonsi, on a stand-in for the kernel's driver. They compile, but execute nothing."""

import pytest

from tests.platforms.machine import Machine

DRIVERS = {"wgpu": "RADV", "moderngl": "radeonsi"}


def machine_with(amd, backend, folder):
    return Machine(
        folder, amd | {"SHADERCACHE_BACKEND": backend, "SHADERCACHE_DEVICE": DRIVERS[backend]}
    )


@pytest.fixture
def machine(amd, backend, tmp_path):
    return machine_with(amd, backend, tmp_path)


def test_the_driver_compiles_nothing_after_a_first_start(machine):
    cold = machine.start()
    assert cold.compiled == cold.programs > 0

    warm = machine.start()
    assert (warm.compiled, warm.processes, warm.driver_files) == (0, 0, 0)
    assert machine.leftovers() == []


def test_a_bundle_carries_the_machine_code_to_another_machine(machine, amd, backend, tmp_path):
    machine.command("precompile", "model.onnx", "--workers=2")
    machine.command("export", "bundle")

    other = machine_with(amd, backend, tmp_path / "other")
    other.command("import", machine.folder / "bundle")
    assert other.command("check", "model.onnx")[0]["status"] == "warm"
    warm = other.start()
    assert (warm.compiled, warm.driver_files) == (0, 0)

    # The count of files is evidence only if it rises when the driver does compile.
    another_gpu = other.start(workers=0, AMDGPU_GPU_ID="navi31")
    assert another_gpu.driver_files >= another_gpu.compiled == warm.programs
