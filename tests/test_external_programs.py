"""What `scripts/test` does on a machine without micromamba or npm."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def run_pytest(tmp_path):
    (tmp_path / "test_some.py").write_text(
        "def test_plain(): pass\ndef test_s3(weed): pass\ndef test_wgsl(dawn): pass\n"
    )
    bare = {"PATH": "", "BENCH_DIR": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[1])}

    def run(*options):
        command = [sys.executable, "-m", "pytest", "-p", "tests.external_programs", *options]
        variables = os.environ | bare | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


def test_it_passes_and_names_the_tests_that_it_left_out(run_pytest):
    done = run_pytest()
    assert done.returncode == 0
    assert re.search(r"need micromamba =+\ntest_some.py::test_s3\n", done.stdout)
    assert re.search(r"need Node.js and npm =+\ntest_some.py::test_wgsl\n", done.stdout)
    assert "1 passed, 2 deselected" in done.stdout


def test_it_fails_where_every_test_is_required(run_pytest):
    done = run_pytest("--require-all", "-k", "not s3")
    assert done.returncode != 0
    assert "need Node.js and npm" in done.stderr


def test_requiring_conda_requires_nothing_else(run_pytest):
    assert "need micromamba" in run_pytest("--require-conda").stderr
    assert run_pytest("--require-conda", "-k", "not s3").returncode == 0
