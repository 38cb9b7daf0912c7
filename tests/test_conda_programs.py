"""What `scripts/test` does on a machine without micromamba."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def run_pytest(tmp_path):
    (tmp_path / "test_some.py").write_text("def test_plain(): pass\ndef test_s3(weed): pass\n")
    bare = {"PATH": "", "BENCH_DIR": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[1])}

    def run(*options):
        command = [sys.executable, "-m", "pytest", "-p", "tests.conda_programs", *options]
        variables = os.environ | bare | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


def test_it_passes_and_names_the_tests_that_it_left_out(run_pytest):
    done = run_pytest()
    assert done.returncode == 0
    assert "test_some.py::test_s3" in done.stdout
    assert "1 passed, 1 deselected" in done.stdout


def test_it_fails_where_every_test_is_required(run_pytest):
    done = run_pytest("--require-conda")
    assert done.returncode != 0
    assert "need micromamba" in done.stderr
