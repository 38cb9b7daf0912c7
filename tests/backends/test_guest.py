"""The library leaves its host's process as it found it."""

import ctypes
import os
import threading

from shadercache.backends import open_backend
from tests.backends.fresh_process import fresh, run_fresh
from tests.backends.tiny_shaders import ADD, scaling


def _c_environment():
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    count = next(index for index, entry in enumerate(entries) if entry is None)
    return sorted(entries[:count])


def _open_and_compare_environments(backend):
    before = dict(os.environ), _c_environment()
    open_backend(backend).build(ADD)
    return (dict(os.environ), _c_environment()) == before


def test_a_device_leaves_no_variable_message_or_file_behind(backend, tmp_path):
    outcome = run_fresh(
        _open_and_compare_environments,
        backend,
        MESA_SHADER_CACHE_DIR=str(tmp_path / "hosts"),
        XDG_RUNTIME_DIR=None,
    )
    assert outcome == (True, "", [])
    assert not (tmp_path / "hosts").exists()


def _use_a_context_around_ours(backend):
    import moderngl

    context = moderngl.create_context(standalone=True, backend="egl")
    buffer = context.buffer(b"host's own bytes")
    open_backend(backend).build(ADD)
    return buffer.read().decode(), moderngl.get_context() is context


def test_the_hosts_gl_context_stays_current(backend):
    assert fresh(_use_a_context_around_ours, backend) == ["host's own bytes", True]


def _work_after_the_main_thread_ends():
    gpu = open_backend("moderngl")

    def work():
        threading.main_thread().join()
        gpu.build(scaling(2))

    threading.Thread(target=work).start()


def test_a_thread_that_outlives_the_main_one_can_use_opengl():
    assert run_fresh(_work_after_the_main_thread_ends).stderr == ""
