import platform
import sys

import pytest

import shadercache as sc
from shadercache.backends import open_backend, selection
from shadercache.backends.install import install_advice
from shadercache.backends.interface import Adapter
from tests.backends.fresh_process import fresh


@pytest.fixture
def machine(monkeypatch):
    """Equip an imaginary machine with devices. Opening one returns an object that names it."""

    class Opened:
        def __init__(self, device):
            self.device = device

    def equip(*devices):
        def survey(backend):
            adapters = [Adapter(device, Opened) for device in devices if device.backend == backend]
            return selection._Survey(selection._number_twins(adapters))

        monkeypatch.setattr(selection, "_survey", survey)
        monkeypatch.setattr(selection, "_open", {})
        monkeypatch.setattr(selection, "may_have_gpu", lambda: True)

    return equip


BEST_FIRST = [
    sc.Device("wgpu", "Radeon", "Vulkan", software=False),
    sc.Device("moderngl", "Iris", "OpenGL", software=False),
    sc.Device("moderngl", "llvmpipe", "OpenGL", software=True),
    sc.Device("wgpu", "lavapipe", "Vulkan", software=True),
]


@pytest.mark.parametrize("best", range(len(BEST_FIRST)))
def test_auto_prefers_hardware_and_then_the_quicker_backend(machine, best):
    machine(*reversed(BEST_FIRST[best:]))
    assert open_backend().device == BEST_FIRST[best]
    assert sc.devices() == BEST_FIRST[best:]


def test_part_of_a_name_chooses_in_any_case(machine):
    machine(*BEST_FIRST)
    assert open_backend(device="LAVA").device.name == "lavapipe"


def test_hardware_refuses_software(machine):
    machine(*BEST_FIRST[2:])
    with pytest.raises(sc.DeviceError, match="no hardware GPU, only software: lavapipe"):
        open_backend(device="hardware")


def test_the_second_of_two_identical_gpus_can_be_chosen(machine):
    machine(BEST_FIRST[0], BEST_FIRST[0])
    assert open_backend(device=sc.devices()[1]).device.name == "Radeon #2"


def test_every_listed_device_opens_once():
    assert {device.backend for device in sc.devices()} == {"wgpu", "moderngl"}
    for device in sc.devices():
        assert open_backend(device=device).device == device
        assert open_backend(device=device) is open_backend(device.backend, device)


def test_an_unknown_name_lists_the_devices():
    with pytest.raises(sc.DeviceError, match=r"no device matches '\[voodoo'.*\(moderngl\)"):
        open_backend(device="[voodoo")


def test_a_device_of_another_backend_is_refused():
    with pytest.raises(sc.DeviceError, match="belongs to backend 'wgpu', not 'moderngl'"):
        open_backend("moderngl", BEST_FIRST[0])


def _open_without_gpu():
    selection.may_have_gpu = lambda: False
    return open_backend().device.backend, "shadercache.backends.wgpu.backend" in sys.modules


def test_with_no_gpu_auto_does_not_pay_for_wgpu():
    assert fresh(_open_without_gpu) == ["moderngl", False]


def _open_nothing():
    with pytest.raises(sc.DeviceError) as raised:
        open_backend()
    return sc.devices(), str(raised.value)


def test_with_no_driver_the_error_says_how_to_install_one(tmp_path):
    nothing = str(tmp_path / "none.json")
    devices, message = fresh(
        _open_nothing,
        VK_ICD_FILENAMES=nothing,
        VK_DRIVER_FILES=nothing,
        __EGL_VENDOR_LIBRARY_FILENAMES=nothing,
    )
    assert devices == []
    assert message.startswith("there is no usable device")
    assert install_advice() in message


@pytest.mark.parametrize(
    ("release", "command"),
    [
        ({"ID": "ubuntu", "ID_LIKE": "debian"}, "apt install libegl1"),
        ({"ID": "rocky", "ID_LIKE": "rhel centos fedora"}, "dnf install"),
        ({"ID": "unheard-of"}, "Vulkan or OpenGL driver"),
    ],
)
def test_the_install_command_suits_the_distribution(monkeypatch, release, command):
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    assert command in install_advice()
