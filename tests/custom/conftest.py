import pytest

from shadercache.backends import open_backend


@pytest.fixture
def traffic(backend, monkeypatch):
    """The bytes of each array that is read back."""
    gpu, sizes = open_backend(backend), []
    run = gpu.run

    def watched(recording, writes, reads):
        sizes.extend(nbytes for _, nbytes in reads)
        return run(recording, writes, reads)

    monkeypatch.setattr(gpu, "run", watched)
    return sizes
