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


def test_radv_compiles_in_the_loading_process(amd, tmp_path):
    cold = machine_with(amd, "wgpu", tmp_path).start()
    assert cold.processes == 0
    assert cold.driver_files >= cold.compiled > 0


def test_a_kernel_update_leaves_radeonsi_warm(amd, tmp_path):
    machine = machine_with(amd, "moderngl", tmp_path)
    machine.start()
    updated = machine.start(under=["setarch", "--uname-2.6"])
    assert (updated.compiled, updated.driver_files) == (0, 0)


def test_doctor_fails_the_devices_that_return_zeros(amd, tmp_path):
    diagnosis = Machine(tmp_path, amd).command("doctor", status=1)
    wrong = [each["what"] for each in diagnosis["problems"] if "wrong answers" in each["what"]]
    assert len(wrong) == 2  # llvmpipe is there too, and passes
    assert all(any(driver in what for what in wrong) for driver in DRIVERS.values())
