"""The wheel, the source distribution, and what is installed or frozen from them."""

import json
import pickle
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.conformance import suite
from tests.packaging.installing import PROJECT, REQUIREMENTS, ROOT, UV, call

pytestmark = pytest.mark.slow

APPLICATION = Path(__file__).with_name("application.py")


@pytest.fixture(autouse=True)
def _with_an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_DIR", str(tmp_path / "cache"))


def _checked(done, models):
    """What `application.py` printed, once its outputs have proved right."""
    outcomes = json.loads(done.stdout)
    for outcome, expected in zip(outcomes, models.values(), strict=True):
        np.testing.assert_allclose(outcome["outputs"], expected, rtol=1e-4, atol=1e-5)
    return outcomes


def test_both_distributions_hold_every_file_of_the_package(distributions):
    files = (path for path in (ROOT / "shadercache").rglob("*") if path.is_file())
    wanted = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    assert {"shadercache/py.typed", "shadercache/programs/shaders/matrix.wgsl"} < wanted
    with zipfile.ZipFile(distributions["whl"]) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted
    with tarfile.open(distributions["tar.gz"]) as source:
        assert {name.partition("/")[2] for name in source.getnames()} > {*wanted, "LICENSE"}


@pytest.mark.parametrize("way", ["from_wheel", "from_git"])
def test_the_demo_and_the_module_run_outside_the_checkout(way, request):
    installation = request.getfixturevalue(way)
    home = installation.run("python", "-c", "import shadercache; print(shadercache.__file__)")
    assert Path(home.stdout.strip()).is_relative_to(installation.folder)
    version = installation.run("python", "-m", "shadercache", "--version")
    assert version.stdout == f"shadercache {PROJECT['version']}\n"
    findings = json.loads(installation.run("shadercache", "demo", "--json").stdout)
    assert findings["serial"]["compiled"] == findings["programs"] > 0
    assert findings["precompiled"]["compiled"] == 0


@pytest.mark.parametrize("prelude", ["", "import shadercache.onnxruntime as o; o.install()"])
def test_a_missing_extra_gives_a_command_that_installs_it(from_git, models, prelude):
    script = f"{prelude}\nimport shadercache, sys; shadercache.load(sys.argv[1], backend='cpu')"
    declared = {Requirement(each).name for each in PROJECT["optional-dependencies"]["cpu"]}
    for model in models:
        done = from_git.run("python", "-c", script, model, status=1)
        command = re.search(r"DeviceError: .*`pip install (.*)`", done.stderr)
        assert set(command[1].split()) == declared


def test_the_drop_in_needs_no_onnx_runtime(from_git, models):
    script = """
import sys, shadercache.onnxruntime
shadercache.onnxruntime.install()
import onnxruntime
print(onnxruntime.InferenceSession(sys.argv[1]).run(None, {"x": [[[[1] * 2] * 2] * 2]})[0].tolist())
"""
    model, (expected,) = next(iter(models.items()))
    result = json.loads(from_git.run("python", "-c", script, model).stdout)
    np.testing.assert_allclose(result, expected, rtol=1e-4)


def test_the_lowest_versions_are_the_declared_ones(lowest):
    listing = call(*UV, "pip", "list", "--format=json", "--python=bin/python", cwd=lowest.folder)
    installed = {each["name"]: Version(each["version"]) for each in json.loads(listing.stdout)}
    # The oldest releases have wheels only for the oldest Python.
    is_oldest = PROJECT["requires-python"] == ">={}.{}".format(*sys.version_info)
    for requirement in map(Requirement, REQUIREMENTS):
        floors = [Version(each.version) for each in requirement.specifier if each.operator == ">="]
        assert floors, f"{requirement} declares no lowest version"
        if is_oldest and (not requirement.marker or requirement.marker.evaluate()):
            assert installed[canonicalize_name(requirement.name)] == floors[0], requirement


@pytest.mark.parametrize("backend", ["wgpu", "moderngl", "cpu"])
def test_models_run_on_the_lowest_versions(lowest, models, backend):
    _checked(lowest.run("python", APPLICATION, backend, *models), models)


def test_a_sample_of_onnxs_suite_passes_on_the_lowest_versions(lowest, tmp_path):
    passing = set(suite.RECORD.read_text(encoding="utf-8").split())
    sample = [case for case in suite.cases() if case.name in passing][::8]
    (tmp_path / "sample").write_bytes(pickle.dumps(sample))
    script = """
import pickle, sys
sys.path.append(sys.argv[1])  # last, so that shadercache is the installed one
from tests.conformance.suite import refusal
with open(sys.argv[2], "rb") as file:
    print([case.name for case in pickle.load(file) if refusal(case, workers=0)])
"""
    assert lowest.run("python", "-c", script, ROOT, tmp_path / "sample").stdout == "[]\n"


def test_every_module_and_the_commands_work_on_the_lowest_versions(lowest, models):
    lowest.run("python", "-c", _IMPORT_EVERYTHING)
    model = next(iter(models))
    assert "Each later result" in lowest.run("shadercache", "demo", model).stdout
    assert "precompile" in lowest.run("shadercache", "--help").stdout
    assert "cuda" in lowest.run("shadercache", "check", model, "--backend=cuda", status=2).stderr
    script = "import shadercache.onnxruntime as o, sys; o.install(); "
    lowest.run("python", "-c", script + "o.InferenceSession(sys.argv[1], backend='cpu')", model)


_IMPORT_EVERYTHING = """
import importlib, pkgutil, shadercache
for module in pkgutil.walk_packages(shadercache.__path__, "shadercache."):
    if "_pyinstaller" not in module.name:
        importlib.import_module(module.name)
"""


@pytest.fixture(scope="session")
def frozen(from_wheel, scratch):
    """Built with no flags, and then moved."""
    from_wheel.run("pyinstaller", shutil.copy(APPLICATION, from_wheel.folder))
    folder = shutil.move(from_wheel.folder / "dist/application", scratch / "frozen")
    return lambda *arguments: call(folder / "application", *arguments, cwd=folder)


def test_a_frozen_application_starts_cold_and_then_warm(frozen, models, backend):
    cold = _checked(frozen(backend, *models), models)
    assert cold[0]["compiled"] == cold[0]["programs"] > 0
    warm = _checked(frozen(backend, *models), models)
    assert [each["compiled"] for each in warm] == [0, 0]


def test_a_frozen_application_has_the_cpu_backend(frozen, models):
    _checked(frozen("cpu", *models), models)


def test_a_frozen_application_shares_a_cache_with_an_installation(frozen, from_wheel, models):
    model = next(iter(models))
    frozen("auto", model)
    done = from_wheel.run("shadercache", "check", model, "--json")
    assert json.loads(done.stdout)[0]["graph_cached"]


def test_a_frozen_application_reads_a_remote(frozen, lowest, models, tmp_path, monkeypatch):
    """The lowest versions fill it, so that the extra is tried on those as well."""
    model, remote = next(iter(models)), tmp_path / "remote"
    lowest.run("shadercache", "precompile", model)
    monkeypatch.setenv("SHADERCACHE_REMOTE", remote.as_uri())
    lowest.run("shadercache", "push")
    monkeypatch.setenv("SHADERCACHE_DIR", str(tmp_path / "empty"))
    assert json.loads(frozen("auto", model).stdout)[0]["compiled"] == 0
