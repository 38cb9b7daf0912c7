import re
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.operators.building import Input, op, typed_model

pytestmark = pytest.mark.slow


def test_the_demo_draws_its_bars_and_leaves_nothing_behind(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    outcome = cli("demo")
    assert outcome.status == 0
    programs = re.search(r"(\d+) programs", outcome.stdout)[1]
    assert re.findall(r"█.* (\d+) compiled", outcome.stdout) == [programs, programs, "0"]
    assert "Each later result" in outcome.stdout
    assert max(map(len, outcome.stdout.splitlines())) <= 80
    assert list(Path().iterdir()) == []


def test_the_demo_chooses_sizes_for_a_models_open_axes(cli, model):
    findings = cli("demo", model, "--json").json
    assert findings["shapes"] == {"x": [1, 3]}
    assert findings["serial"]["compiled"] == findings["programs"]
    assert findings["precompiled"]["compiled"] == 0


def test_an_error_in_a_trial_reaches_the_user(cli):
    onnx.save(typed_model(op.Frobnicate(Input(np.float32([0])))), "model.onnx")
    outcome = cli("demo", "model.onnx")
    assert outcome.status == 2
    assert re.match(r"error: .*Frobnicate", outcome.stderr, re.DOTALL)
