"""What the host need not do twice, and the memory that it moves data through."""

import ctypes
import mmap

import numpy as np
import pytest

from shadercache.backends import open_backend
from shadercache.backends.host_memory import address_of
from shadercache.backends.wgpu import bind_groups
from shadercache.backends.wgpu import functions as wgpu
from shadercache.cache.folder import StorePath
from shadercache.cache.prepared_files import PreparedFiles
from shadercache.errors import DeviceError
from tests.backends.counting import Counter, spy
from tests.backends.tiny_shaders import ADD, add


def test_recordings_that_alternate_upload_their_parameters_once(gpu, monkeypatch):
    counters = [Counter(gpu, 10, step) for step in (1, 2)]
    uploads = spy(monkeypatch, gpu, "_upload")
    assert [counter.run() for counter in counters * 3] == [10, 20] * 3
    assert [buffer for buffer, *_ in uploads].count(gpu._arena) == 2


def test_parameters_are_right_after_any_order_of_recording_and_running(gpu, arena_slots):
    random, counters = np.random.default_rng(0), []
    for step in range(1, 30):
        count = 2 * int(random.integers(1, arena_slots // 2))
        counters.append((Counter(gpu, count, step), count * step))
        for index in random.integers(len(counters), size=2):
            counter, total = counters[index]
            assert counter.run() == total


def test_a_failed_upload_of_parameters_is_made_again(gpu, monkeypatch):
    counter = Counter(gpu, 2, step=7)

    def fail_for_parameters(buffer, *_):
        if buffer is counter.recording.arena:
            raise DeviceError("out of memory")

    with monkeypatch.context() as patch:
        spy(patch, gpu, "_upload", fail_for_parameters)
        with pytest.raises(DeviceError, match="out of memory"):
            counter.run()
    assert counter.run() == 14


def test_a_discarded_recording_raises(gpu):
    counter = Counter(gpu, 2)
    gpu.discard(counter.recording)
    with pytest.raises(DeviceError, match="discarded"):
        counter.run()


def test_results_of_any_size_are_whole_and_outlive_later_runs(gpu):
    random = np.random.default_rng(0)
    arrays = [random.integers(2**32, size=n, dtype=np.uint32) for n in (1, 1_300_001, 3, 270_000)]
    buffers = [gpu.allocate(array.nbytes) for array in arrays]
    idle, reads = gpu.record([]), [(buffer, buffer.nbytes) for buffer in buffers]
    first = gpu.run(idle, list(zip(buffers, arrays, strict=True)), reads)
    second = gpu.run(idle, [], reads[::-1])
    assert first == second[::-1] == [array.tobytes() for array in arrays]


def test_bind_groups_survive_a_release_and_only_unused_ones_are_dropped(monkeypatch):
    gpu = open_backend("wgpu")
    gpu.build(ADD)
    monkeypatch.setattr(bind_groups, "_GENERATION_SIZE", 4)
    made = spy(monkeypatch, wgpu, "create_bind_group")
    x, y, unused = (gpu.allocate(16) for _ in range(3))
    gpu.record([add(unused, x, x, 4)])
    for _ in range(20):
        passing = gpu.allocate(16)
        gpu.record([add(y, x, x, 4), add(passing, y, y, 4)])
        gpu.release(passing)
    assert len(made) == 2 + 20
    gpu.record([add(unused, x, x, 4)])
    assert len(made) == 2 + 20 + 1


@pytest.fixture
def locked_mappings(monkeypatch):
    """Each new mapping has a page locked, as `mlockall` would do to all of them."""

    class Locked(mmap.mmap):
        def __init__(self, *_, **__):
            address = ctypes.c_void_p(address_of(memoryview(self)))
            assert ctypes.CDLL(None).mlock(address, ctypes.c_size_t(1)) == 0

    monkeypatch.setattr(mmap, "mmap", Locked)


@pytest.mark.usefixtures("locked_mappings")
def test_weights_load_from_memory_that_is_locked(gpu, tmp_path):
    values, key = np.arange(1000, dtype=np.float32), "a" * 64
    files = PreparedFiles(StorePath(tmp_path / "cache"))
    files.put(key, [values.data.cast("B")])
    buffer = gpu.allocate(values.nbytes)
    gpu.write(buffer, np.frombuffer(files.get(key), np.float32))
    assert gpu.run(gpu.record([]), [], [(buffer, values.nbytes)]) == [values.tobytes()]
