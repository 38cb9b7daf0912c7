import pytest

import shadercache as sc
from bench.probes.hosts import HOSTS
from shadercache.backends import open_backend
from tests.adopted.programs import negation


@pytest.fixture(scope="session")
def hosts():
    """Our own drivers start first, so that the other tests of this process find them as ever."""
    for backend in HOSTS:
        open_backend(backend)
    return {backend: host() for backend, host in HOSTS.items()}


@pytest.fixture
def host(hosts, backend):
    hosts[backend].make_current()
    return hosts[backend]


@pytest.fixture
def model(host):
    with sc.load(negation(), device=host.device, workers=0) as loaded:
        yield loaded
