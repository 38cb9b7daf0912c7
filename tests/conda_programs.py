"""A pytest plugin for the tests that need SeaweedFS or a second Mesa, both from conda-forge.

Using either fixture marks a test `conda` and `slow`.
"""

import pytest

from bench.conda import Environment
from bench.mesa import MESA_26, driver_variables

# Release 4.18 takes no uploads for its first 15 seconds.
SEAWEEDFS = Environment("seaweedfs-4.09", ("seaweedfs=4.09",))

_NEEDS = {"mesa_26": MESA_26, "weed": SEAWEEDFS}
_LEFT_OUT = pytest.StashKey[list[str]]()


@pytest.fixture(scope="session")
def mesa_26():
    """The variables that give a new process Mesa 26, on both backends."""
    return driver_variables(str(MESA_26.prefix()))


@pytest.fixture(scope="session")
def weed():
    """The path of SeaweedFS's program."""
    return SEAWEEDFS.prefix() / "bin/weed"


def pytest_addoption(parser):
    parser.addoption(
        "--require-conda",
        action="store_true",
        help="fail, rather than leave out tests, if micromamba is missing",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "conda: needs a program that micromamba installs")


def pytest_itemcollected(item):
    if _NEEDS.keys() & item.fixturenames:
        item.add_marker("conda")
        item.add_marker("slow")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    lacking = {fixture for fixture, needs in _NEEDS.items() if not needs.is_obtainable()}
    left_out = [item for item in items if lacking.intersection(item.fixturenames)]
    if left_out and config.getoption("--require-conda"):
        raise pytest.UsageError(f"{len(left_out)} tests need micromamba, which is not on the PATH")
    config.hook.pytest_deselected(items=left_out)
    config.stash[_LEFT_OUT] = [item.nodeid for item in left_out]
    getattr(config, "workeroutput", {})["left_out"] = config.stash[_LEFT_OUT]
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Under xdist, the workers collect and another process reports."""
    node.config.stash[_LEFT_OUT] = getattr(node, "workeroutput", {}).get("left_out", [])


def pytest_terminal_summary(terminalreporter, config):
    if left_out := config.stash.get(_LEFT_OUT, []):
        terminalreporter.section("left out, because micromamba is not on the PATH")
        terminalreporter.line("\n".join(left_out))
