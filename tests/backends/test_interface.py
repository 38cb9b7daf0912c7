import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from shadercache.errors import CompileError, DeviceError
from tests.backends.tiny_shaders import ADD, BROKEN, add, scaling

VALUES = np.array([1, 2, 3, 4], np.float32)


def floats(content):
    return np.frombuffer(content, np.float32).tolist()


def test_each_launch_sees_the_last_ones_result_and_its_own_parameters(gpu):
    x, y, z = (gpu.allocate(16) for _ in range(3))
    recording = gpu.record([add(y, x, x, 4, addend=1), add(z, y, x, 4, addend=10)])
    first, second = gpu.run(recording, [(x, VALUES)], [(y, 16), (z, 8)])
    assert (floats(first), floats(second)) == ([3, 5, 7, 9], [14, 17])


def test_recordings_replay_in_any_order(gpu):
    x, y = gpu.allocate(16), gpu.allocate(16)
    gpu.write(x, VALUES)
    recordings = {addend: gpu.record([add(y, x, x, 4, addend)]) for addend in (10, 20)}
    for addend in (10, 20, 10):
        assert floats(gpu.run(recordings[addend], [], [(y, 4)])[0]) == [2 + addend]


def test_a_very_long_recording_leaves_earlier_ones_valid(gpu):
    x, y, zero = (gpu.allocate(16) for _ in range(3))
    gpu.write(zero, np.zeros(4, np.float32))
    short = gpu.record([add(y, x, zero, 4, addend=5)])
    long = gpu.record([add(y, x, zero, 4, addend=1), add(x, y, zero, 4, addend=1)] * 600)
    assert floats(gpu.run(long, [(x, VALUES)], [(x, 4)])[0]) == [1201]
    assert floats(gpu.run(short, [(x, VALUES)], [(y, 4)])[0]) == [6]


def test_an_empty_recording_still_moves_read_only_data(gpu):
    data = np.frombuffer(VALUES.tobytes(), np.float32).reshape(2, 2)
    x = gpu.allocate(32)
    assert gpu.run(gpu.record([]), [(x, data)], [(x, 16)]) == [VALUES.tobytes()]


def test_a_scalar_array_uploads(gpu):
    x = gpu.allocate(16)
    assert floats(gpu.run(gpu.record([]), [(x, np.array(7, np.float32))], [(x, 4)])[0]) == [7]


def test_more_workgroups_than_one_axis_holds_all_run(gpu):
    count = 65_535 * 2 + 2
    data = np.arange(count, dtype=np.float32)
    x, y = gpu.allocate(data.nbytes), gpu.allocate(data.nbytes)
    (result,) = gpu.run(gpu.record([add(y, x, x, count)]), [(x, data)], [(y, data.nbytes)])
    assert floats(result) == (2 * data).tolist()


def test_threads_get_their_own_answers(gpu):
    def work(addend):
        x, y = gpu.allocate(16), gpu.allocate(16)
        recording = gpu.record([add(y, x, x, 4, addend)])
        answers = {floats(gpu.run(recording, [(x, VALUES)], [(y, 4)])[0])[0] for _ in range(20)}
        gpu.discard(recording)
        gpu.release(x)
        gpu.release(y)
        return answers

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(8))) == [{2 + addend} for addend in range(8)]


def test_recording_never_builds(gpu):
    x, y = gpu.allocate(16), gpu.allocate(16)
    with pytest.raises(CompileError, match="scale_901 was launched but never built"):
        gpu.record([add(y, x, x, 4)._replace(shader=scaling(901))])


def test_a_rejected_shader_is_named_and_shown_with_line_numbers(gpu):
    with pytest.raises(CompileError, match=r"(?s)broken did not compile.*15 [|│] +y\[i\] ="):
        gpu.build(BROKEN)


def test_a_released_buffer_raises_rather_than_aborts(gpu):
    x, y = gpu.allocate(16), gpu.allocate(16)
    recording = gpu.record([add(y, x, x, 4)])
    gpu.release(x)
    with pytest.raises(DeviceError, match="after its release"):
        gpu.run(recording, [], [(y, 16)])


def test_an_oversized_buffer_raises(gpu):
    with pytest.raises(DeviceError, match=f"{gpu.limits.binding_bytes:,}"):
        gpu.allocate(gpu.limits.binding_bytes + 16)


def test_writing_past_the_end_of_a_buffer_raises(gpu):
    with pytest.raises(DeviceError, match="32 bytes in a buffer of 16"):
        gpu.write(gpu.allocate(16), np.zeros(8, np.float32))


def test_too_many_workgroups_raise(gpu):
    x, y = gpu.allocate(16), gpu.allocate(16)
    workgroups = gpu.limits.workgroups_per_axis**2 + 1
    with pytest.raises(DeviceError, match="workgroups"):
        gpu.record([add(y, x, x, 4)._replace(workgroups=workgroups)])


def test_a_launch_that_the_driver_refuses_raises_and_the_device_survives(gpu, monkeypatch):
    x, y = gpu.allocate(16), gpu.allocate(16)
    too_wide = add(y, x, x, 4)._replace(workgroups=gpu.limits.workgroups_per_axis + 1)
    with monkeypatch.context() as patch:
        patch.setattr(gpu, "limits", replace(gpu.limits, workgroups_per_axis=2**31))
        with pytest.raises(DeviceError, match="failed"):
            gpu.run(gpu.record([too_wide]), [], [(y, 16)])
    assert floats(gpu.run(gpu.record([add(y, x, x, 4)]), [(x, VALUES)], [(y, 4)])[0]) == [2]


def resident_kib(path):
    mapping = Path("/proc/self/smaps").read_text().partition(str(path))[2]
    return int(re.search(r"Rss: +(\d+)", mapping)[1])


def test_a_mapped_array_uploads_whole_and_leaves_no_page_resident(gpu, tmp_path):
    values = np.arange(1_500_000, dtype=np.float32)
    values.tofile(tmp_path / "weights")
    mapped = np.memmap(tmp_path / "weights", np.float32, "r")[5:]
    buffer = gpu.allocate(mapped.nbytes)
    gpu.write(buffer, mapped)
    assert resident_kib(tmp_path / "weights") < 200
    assert gpu.run(gpu.record([]), [], [(buffer, mapped.nbytes)]) == [values[5:].tobytes()]


def test_uploading_keeps_the_changes_in_a_private_mapping(gpu, tmp_path):
    VALUES.tofile(tmp_path / "weights")
    mapped = np.memmap(tmp_path / "weights", np.float32, "c")
    mapped[0] = 9
    gpu.write(gpu.allocate(16), mapped)
    assert mapped.tolist() == [9, 2, 3, 4]


def test_a_buffer_can_be_released_straight_after_a_write(gpu):
    x, y = gpu.allocate(16), gpu.allocate(16)
    gpu.write(x, VALUES)
    gpu.write(y, VALUES)
    gpu.release(x)
    assert floats(gpu.run(gpu.record([]), [], [(y, 4)])[0]) == [1]


def test_a_program_binary_that_the_driver_refuses_is_built_from_its_text(gpu):
    shader = scaling(7)
    gpu.build(shader, (gpu.program_binary(ADD) or b"")[:40] + b"garbled")
    x, y = gpu.allocate(16), gpu.allocate(16)
    recording = gpu.record([add(y, x, x, 4)._replace(shader=shader)])
    assert floats(gpu.run(recording, [(x, VALUES)], [(y, 8)])[0]) == [7.5, 15]
