"""What users expect of any library and any command."""

import contextlib
import logging
import os
import pty
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

import shadercache as sc
from tests.operators.building import Input, op, typed_model
from tests.packaging.installing import ROOT

COLOUR = re.compile(rb"\x1b\[(\d+;)*(3[0-8]|9[0-7])(;\d+)*m")


@pytest.fixture
def model(tmp_path):
    onnx.save(typed_model(op.Neg(Input(np.float32([1])))), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def on_a_terminal(tmp_path_factory, monkeypatch):
    """Runs Python with an empty cache, and returns all that it showed."""
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)

    def run(*arguments, **variables):
        variables["SHADERCACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
        screen, terminal = pty.openpty()
        shown = b""
        with (
            subprocess.Popen(
                [sys.executable, *arguments],
                cwd=ROOT,
                env=os.environ | variables,
                stdout=terminal,
                stderr=terminal,
            ) as process,
            os.fdopen(screen, "rb", buffering=0) as file,
        ):
            os.close(terminal)
            with contextlib.suppress(OSError):  # which is how a terminal ends
                while part := file.read(4096):
                    shown += part
        assert process.returncode == 0, shown
        return shown

    return run


@pytest.mark.slow
def test_the_library_prints_nothing_without_progress(on_a_terminal, model):
    script = """
import sys, shadercache as sc
sc.load(sys.argv[1], progress=False).run([1.0])
sc.precompile(sys.argv[1], progress=False)
with sc.load(sys.argv[1], progress=False, device="no such GPU", fallback="cpu") as model:
    model.wait()
    model.run([1.0])
"""
    assert on_a_terminal("-c", script, model) == b""


@pytest.mark.slow
def test_no_color_leaves_the_bar_but_not_its_colours(on_a_terminal, model):
    command = ("-m", "shadercache", "precompile", model)
    assert COLOUR.search(on_a_terminal(*command))
    plain = on_a_terminal(*command, NO_COLOR="1")
    assert b"Compiling shaders" in plain
    assert not COLOUR.search(plain)


def test_a_load_is_logged(model, caplog):
    with caplog.at_level(logging.INFO, "shadercache"), sc.load(model, workers=0) as loaded:
        assert f"loaded 'model.onnx' on {loaded.device.name}" in caplog.text


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("prec", "precompile"), ("run --cache", "--cache-dir"), ("run --backend mo", "moderngl")],
)
def test_bash_completes_commands_options_and_values(typed, offered):
    script = """
        PATH=$(dirname "$1"):$PATH
        source <(shadercache --show-completion bash)
        COMP_WORDS=(shadercache $2); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _shadercache_completion shadercache
        echo "${COMPREPLY[@]}"
    """
    command = ["bash", "-c", script, "bash", sys.executable, typed]
    assert subprocess.check_output(command, text=True, timeout=60).split() == [offered]
