from dataclasses import replace

import pytest

from shadercache.backends import open_backend
from shadercache.backends.parameters import SLOT_BYTES, ParameterRing
from tests.backends.tiny_shaders import ADD


@pytest.fixture(params=["software", "hardware"])
def gpu(backend, request, monkeypatch):
    """The real driver, driven as a software driver is and as a GPU is."""
    opened = open_backend(backend)
    opened.build(ADD)
    device = replace(opened.device, software=request.param == "software")
    monkeypatch.setattr(opened, "device", device)
    return opened


@pytest.fixture
def arena_slots(gpu, monkeypatch):
    """Give the device a buffer of parameters that holds only this many launches."""
    monkeypatch.setattr(gpu, "_arena", gpu.allocate(64 * SLOT_BYTES))
    monkeypatch.setattr(gpu, "_ring", ParameterRing(64 * SLOT_BYTES))
    return 64
