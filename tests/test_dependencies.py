"""The private names that we use of other packages: each exists, in one file, under a bound."""

import re
import tomllib
from importlib.metadata import version
from pathlib import Path

import diskcache
import pytest
from ai_edge_litert.interpreter import Interpreter
from packaging.requirements import Requirement
from packaging.version import Version

from tests.backends.fresh_process import fresh
from tests.tflite.files import Network, floats

ROOT = Path(__file__).parents[1]
PRIVATE_NAMES = {
    "diskcache": ("cache/disk.py", r"\b_sql(_retry)?\b"),
    "moderngl": ("backends/gl/internals.py", r"moderngl\._store|\.mglo\b"),
    "wgpu": ("backends/wgpu/adopted.py", r"\b_api\b|\._(internal|poller)\b"),
    "ai-edge-litert": ("runtime/cpu/tflite.py", r"\b_get_ops_details\b"),
}


def requirement(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = map(Requirement, project["dependencies"] + project["optional-dependencies"]["cpu"])
    return next(each for each in declared if each.name == name)


@pytest.mark.parametrize("package", PRIVATE_NAMES)
def test_private_names_are_used_in_one_file(package):
    file, pattern = PRIVATE_NAMES[package]
    sources = (ROOT / "shadercache").rglob("*.py")
    users = [path for path in sources if re.search(pattern, path.read_text(encoding="utf-8"))]
    assert users == [ROOT / "shadercache" / file]


@pytest.mark.parametrize("package", PRIVATE_NAMES)
def test_no_minor_release_after_the_tested_one_is_allowed(package):
    tested, allowed = Version(version(package)), requirement(package).specifier
    assert tested in allowed
    assert f"{tested.major}.{tested.minor + 1}" not in allowed


def test_diskcache_runs_sql_and_opens_through_the_method_that_we_replace(tmp_path):
    statements = []

    class Watched(diskcache.Cache):
        @property
        def _sql_retry(self):
            return lambda *statement: statements.append(statement[0]) or self._sql(*statement)

    with Watched(tmp_path) as cache:
        cache.set("name", b"content")
        rows = cache._sql("SELECT key, value FROM Cache WHERE raw = 1 AND store_time > 0")
        assert list(rows) == [("name", b"content")]
    assert any("CREATE TABLE" in statement for statement in statements)


def _look_into_moderngl():
    import moderngl

    context = moderngl.create_context(standalone=True, backend="egl")
    address = context.mglo._context.load_opengl_function("glDispatchCompute")
    return moderngl._store.default_context is context, address > 0


def test_moderngl_keeps_its_default_context_and_its_loader_where_we_look():
    assert fresh(_look_into_moderngl) == [True, True]


def test_litert_lists_its_operators():
    n = Network()
    y = n("TANH", x := n.input(floats(3)))
    (details,) = Interpreter(model_content=n.finish(y))._get_ops_details()
    assert (details["index"], details["op_name"]) == (0, "TANH")
    assert ([*details["inputs"]], [*details["outputs"]]) == ([x.index], [y.index])


@pytest.mark.parametrize(
    ("system", "machine", "wanted"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
        ("win32", "AMD64", True),
        ("win32", "ARM64", False),
        ("darwin", "arm64", False),
    ],
)
def test_moderngl_is_required_only_where_it_installs_and_works(system, machine, wanted):
    platform = {"sys_platform": system, "platform_machine": machine}
    assert requirement("moderngl").marker.evaluate(platform) == wanted
