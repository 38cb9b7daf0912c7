"""A pytest plugin for the tests that need other drivers or programs, installed on first use.

Using one of its fixtures marks a test `external` and `slow`. Where the machine cannot install
what a test needs, the test is left out and named.
"""

import shutil

import pytest

from bench import drivers
from bench.conda import Environment
from bench.mesa import MESA_26, driver_variables
from tests.platforms import screen, wine
from tests.platforms.dawn import DAWN, find_errors

# Release 4.18 takes no uploads for its first 15 seconds.
SEAWEEDFS = Environment("seaweedfs-4.09", ("seaweedfs=4.09",))

_MICROMAMBA, _DEBIAN = "micromamba", "Debian 12 on x86-64"
# For each fixture: what it needs of the machine, and the test of that.
_NEEDS = {
    "amd": (_DEBIAN, drivers.AMD.is_obtainable),
    "dawn": ("Node.js and npm", lambda: shutil.which("node") and DAWN.is_obtainable()),
    "display": ("Xvfb, or root on Debian 12", screen.is_obtainable),
    "mesa_26": (_MICROMAMBA, MESA_26.is_obtainable),
    "swiftshader": (_DEBIAN, drivers.SWIFTSHADER.is_obtainable),
    "weed": (_MICROMAMBA, SEAWEEDFS.is_obtainable),
    "windows_python": (f"{_DEBIAN}, npm, micromamba, and Wine or root", wine.is_obtainable),
}
_LEFT_OUT = pytest.StashKey[dict[str, list[str]]]()


@pytest.fixture(scope="session")
def amd():
    """The variables that give a new process RADV and radeonsi, which execute nothing."""
    return drivers.amd_variables()


@pytest.fixture(scope="session")
def dawn():
    """A function from WGSL texts to Dawn's error for each, or None."""
    return find_errors


@pytest.fixture(scope="module")
def display():
    """The name of a virtual screen."""
    with screen.virtual_screen() as name:
        yield name


@pytest.fixture(scope="session")
def mesa_26():
    """The variables that give a new process Mesa 26, on both backends."""
    return driver_variables(str(MESA_26.prefix()))


@pytest.fixture(scope="session")
def swiftshader():
    """The variables that give a new process SwiftShader, on wgpu."""
    return drivers.swiftshader_variables()


@pytest.fixture(scope="session")
def weed():
    """The path of SeaweedFS's program."""
    return SEAWEEDFS.prefix() / "bin/weed"


@pytest.fixture(scope="module")
def windows_python(mesa_26, tmp_path_factory):
    """The command that runs Python for Windows, and its variables. Direct3D 12 needs Mesa 26."""
    with wine.session(tmp_path_factory.mktemp("Zoë 李")) as (command, variables):
        yield command, variables | mesa_26


def pytest_addoption(parser):
    parser.addoption(
        "--require-all",
        action="store_true",
        help="fail, rather than leave out tests, if a driver or program cannot be installed",
    )
    parser.addoption(
        "--require-conda",
        action="store_true",
        help="fail, rather than leave out tests, if micromamba is missing",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "external: needs a driver or program that it installs")
    config.addinivalue_line("markers", "conda: needs a program that micromamba installs")


def pytest_itemcollected(item):
    for fixture in _NEEDS.keys() & item.fixturenames:
        item.add_marker("external")
        item.add_marker("slow")
        if _NEEDS[fixture][0] == _MICROMAMBA:
            item.add_marker("conda")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    left_out = {}
    for fixture, (need, is_met) in _NEEDS.items():
        users = [item for item in items if fixture in item.fixturenames]
        if users and not is_met():
            if config.option.require_all or (config.option.require_conda and need == _MICROMAMBA):
                raise pytest.UsageError(f"{len(users)} tests need {need}, which this machine lacks")
            config.hook.pytest_deselected(items=users)
            left_out.setdefault(need, []).extend(item.nodeid for item in users)
            items[:] = [item for item in items if item not in users]
    config.stash[_LEFT_OUT] = left_out
    getattr(config, "workeroutput", {})["left_out"] = left_out


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Under xdist, the workers collect and another process reports."""
    node.config.stash[_LEFT_OUT] = getattr(node, "workeroutput", {}).get("left_out", {})


def pytest_terminal_summary(terminalreporter, config):
    for need, tests in config.stash.get(_LEFT_OUT, {}).items():
        terminalreporter.section(f"left out, because they need {need}")
        terminalreporter.line("\n".join(tests))
