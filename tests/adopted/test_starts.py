"""The promises about compiling, in new processes whose driver the host has started."""

import logging
import os
import threading
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import shadercache as sc
from bench.probes.hosts import HOSTS
from shadercache.backends import open_backend
from shadercache.backends.driver_cache.mesa import wait_for_writes
from tests.adopted.programs import DOUBLE, negate, negation
from tests.backends.counting import spy
from tests.backends.fresh_process import fresh, run_fresh
from tests.compiler.witness import Witness

pytestmark = pytest.mark.slow


def _drivers_files():
    wait_for_writes()
    return sum(path.is_file() for path in Path(os.environ["XDG_CACHE_HOME"]).rglob("??/*"))


def _drivers_bytes():
    wait_for_writes()
    return sum(path.stat().st_size for path in Path(os.environ["XDG_CACHE_HOME"]).rglob("*"))


def _start(backend, cache_dir, own_device_first=False):
    logging.basicConfig()
    if own_device_first:
        open_backend(backend)
    host = HOSTS[backend]()
    pixels = [np.ones((3, 5, 4), dtype) for dtype in ("u1", "f2", "f4")]
    textures = list(map(host.texture, pixels))
    witness, before = Witness(), _drivers_files()
    model = sc.load(negation(), device=host.device, cache_dir=cache_dir)
    loaded = _drivers_files()
    for texture in textures:
        x = sc.DeviceArray.from_texture(texture, model.device, shape=(6, 10))
        negate(model, x)[::2, ::2].to_texture(texture)
    assert (host.pixels(textures[-1], pixels[-1])[..., 0] == -1).all()
    return asdict(model.stats) | {
        "programs": len(model.programs),
        "processes": witness.processes_started,
        "files in load": loaded - before,
        "files in run": _drivers_files() - loaded,
    }


@pytest.fixture(scope="module")
def filled(backend, tmp_path_factory):
    """A cache folder, and how the start that filled it went."""
    folder = tmp_path_factory.mktemp("cache")
    return folder, fresh(_start, backend, folder)


def test_the_conversions_are_ready_when_load_returns(filled):
    _, cold = filled
    assert cold["compiled"] == cold["programs"] >= 4
    assert cold["files in load"] > 0 == cold["files in run"]


def test_a_warm_start_hits_even_if_the_drivers_own_cache_is_empty(backend, filled, tmp_path):
    first, second = (
        fresh(_start, backend, filled[0], XDG_CACHE_HOME=str(tmp_path)) for _ in range(2)
    )
    for warm in first, second:
        assert warm["from_disk"] == warm["programs"]
        assert warm["processes"] == warm["files in run"] == 0
    assert second["files in load"] == 0


def test_a_drivers_database_is_primed_and_hits_only_while_it_lasts(tmp_path):
    def start(drivers_folder):
        home = {
            "XDG_CACHE_HOME": str(tmp_path / drivers_folder),
            "MESA_DISK_CACHE_SINGLE_FILE": "1",
        }
        (tmp_path / drivers_folder).mkdir(exist_ok=True)
        stats = fresh(_start, "moderngl", tmp_path / "ours", **home)
        return stats["from_disk"] / stats["programs"], stats["processes"]

    assert [start(name) for name in ("one", "one", "another")] == [(0, 0), (1, 0), (0, 0)]


def test_where_nothing_can_be_restored_there_is_no_hit_and_a_warning(backend, filled):
    """wgpu's own device then has a folder, whose silence must not pass for a hit of the host's."""
    arguments = backend, filled[0], backend == "wgpu"
    start, stderr, _ = run_fresh(_start, *arguments, MESA_SHADER_CACHE_DISABLE="true")
    assert (start["compiled"], start["processes"]) == (start["programs"], 0)
    assert "cannot restore programs" in stderr


def _render_loop(backend):
    host = HOSTS[backend]()
    textures = [host.texture(np.ones((144, 256, 4), dtype)) for dtype in ("u1", "f2", "f4")]
    model = sc.load(negation(), device=host.device)
    gpu, loaded = model.device.opened, _drivers_bytes()
    with pytest.MonkeyPatch.context() as patch:
        stalls, fences = spy(patch, gpu, "_complete"), spy(patch, gpu, "_wait_for_fence")
        for texture in 10 * textures:
            x = sc.DeviceArray.from_texture(texture, model.device, shape=(144, 256))
            negate(model, x).to_texture(texture)
    return model.device.software, len(stalls), len(fences) > 0, _drivers_bytes() - loaded


def test_a_render_loop_on_amds_drivers_neither_waits_for_its_frame_nor_compiles(amd, backend):
    """Its queue is still bounded, by fences that lie several frames back."""
    assert fresh(_render_loop, backend, **amd) == [False, 0, True, 0]


def _draw_through_load(backend):
    host, frames = HOSTS[backend](), 0
    pixels = np.zeros((8, 8, 4), np.uint8)
    model = sc.load(negation(), device=host.device, wait=False)
    while not model.wait(0):
        pixels[:] = (frames := frames + 1) % 256
        assert (host.pixels(host.texture(pixels), pixels) == pixels).all()
        time.sleep(0.002)
    return frames, negate(model, [[1, 2]]).numpy().tolist()


def test_the_host_keeps_drawing_while_a_model_loads(backend, tmp_path):
    frames, answer = fresh(_draw_through_load, backend, SHADERCACHE_DIR=str(tmp_path))
    assert (frames > 10, answer) == (True, [[-1, -2]])


def _close_the_display_during_a_load():
    """Releasing this kind of context closes its connection to the X server."""
    host, compiling = HOSTS["moderngl"](on_display=True), threading.Event()
    answer = DOUBLE.load(device=host.device, workers=0)(x=[1], y=1)["y"].tolist()

    def watch(progress):
        if progress.stage == "compiling":
            compiling.set()

    model = sc.load(negation(), device=host.device, workers=0, wait=False, progress=watch)
    compiling.wait()
    time.sleep(0.03)
    host.release(host.device)
    with pytest.raises(sc.DeviceError, match="released"):
        model.run([[1]])
    return answer


def test_closing_the_display_in_the_middle_of_a_load_is_an_error(display):
    assert fresh(_close_the_display_during_a_load, DISPLAY=display) == [2]
