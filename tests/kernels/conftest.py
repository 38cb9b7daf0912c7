import pytest


@pytest.fixture(autouse=True, params=["software", "hardware"])
def device_class(request, monkeypatch):
    """Every test here runs with each class of kernels, whatever the device is."""
    monkeypatch.setenv("SHADERCACHE_KERNELS", request.param)
    return request.param
