"""A pytest plugin for the tests that act as other users, which only root can do."""

import os

import pytest

_LEFT_OUT = pytest.StashKey[list[str]]()


@pytest.fixture
def users():
    """Two ordinary users with no account."""
    return 54321, 54322


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    left_out = [item for item in items if "users" in item.fixturenames and os.geteuid()]
    config.hook.pytest_deselected(items=left_out)
    config.stash[_LEFT_OUT] = [item.nodeid for item in left_out]
    getattr(config, "workeroutput", {})["needing_root"] = config.stash[_LEFT_OUT]
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    node.config.stash[_LEFT_OUT] = getattr(node, "workeroutput", {}).get("needing_root", [])


def pytest_terminal_summary(terminalreporter, config):
    if left_out := config.stash.get(_LEFT_OUT, []):
        terminalreporter.section("left out, because only root can become another user")
        terminalreporter.line("\n".join(left_out))
