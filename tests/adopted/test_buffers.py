"""Arrays that share the host's buffers, and slices."""

import gc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

import shadercache as sc
from shadercache.backends import open_backend
from tests.adopted.programs import DOUBLE, negate, negation

from_buffer = sc.DeviceArray.from_buffer


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (4, 8)])
def test_a_model_reads_what_the_host_last_wrote(host, model, shape):
    values = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    x = from_buffer(buffer := host.buffer(values), model.device, shape)
    assert x.buffer is buffer
    for step in range(3):
        host.write(buffer, values + step)
        np.testing.assert_array_equal(host.read(negate(model, x).buffer), -(values + step).ravel())
    del x
    np.testing.assert_array_equal(host.read(buffer), values.ravel() + 2)


def test_a_kernel_writes_into_the_hosts_buffer_and_no_further(host):
    double = DOUBLE.load(device=host.device, workers=0)
    buffer = host.buffer(np.float32([9] * 5))
    double(x=[1, 2, 3], y=from_buffer(buffer, double.device, (3,)))
    assert host.read(buffer).tolist() == [2, 4, 6, 9, 9]
    with pytest.raises(sc.InputError, match="same DeviceArray"):
        double(x=from_buffer(buffer, double.device), y=from_buffer(buffer, double.device))


def test_an_arrays_buffer_is_its_memory_and_outlasts_it(host, model):
    y = negate(model, [[1, 2, 3]])
    host.write(buffer := y.buffer, np.float32([4, 5, 6]))
    assert y.numpy().tolist() == [[4, 5, 6]]
    del y
    gc.collect()
    for _ in range(3):
        negate(model, [[7, 8, 9]])
    assert host.read(buffer).tolist() == [4, 5, 6]


def test_a_buffer_that_does_not_suit_is_refused(host, model):
    buffer, device = host.buffer(np.zeros(8, np.float32)), model.device
    with pytest.raises(sc.InputError, match="takes 36 bytes, and the buffer has 32"):
        from_buffer(buffer, device, (3, 3))
    with pytest.raises(sc.InputError, match="float32, int32 or uint32"):
        from_buffer(buffer, device, dtype="float64")
    x = from_buffer(buffer, device, (2, 4))
    negate(model, x)
    host.release(buffer)
    for use in (x.numpy, lambda: negate(model, x), lambda: x[0]):
        with pytest.raises(sc.InputError, match=r"has been (released|destroyed)"):
            use()
    assert negate(model, [[1]]).numpy() == -1


def test_destroying_an_arrays_buffer_is_an_error_and_spares_later_runs(hosts):
    model = sc.load(negation(), device=hosts["wgpu"].device, workers=0)
    (y := negate(model, [[1]])).buffer.destroy()
    with pytest.raises(sc.InputError, match="has been destroyed"):
        y.numpy()
    del y
    assert negate(model, [[1]]).numpy() == -1


def test_arrays_of_the_hosts_device_and_of_our_own_do_not_mix(model, backend):
    own = sc.load(negation(), backend=backend, workers=0)
    assert own.device != model.device
    with pytest.raises(sc.InputError, match="of the application's"):
        negate(model, negate(own, [[1]]))
    with pytest.raises(sc.InputError, match="shares no textures or buffers"):
        from_buffer(negate(model, [[1]]).buffer, own.device)
    with pytest.raises(AttributeError, match="shares no textures or buffers"):
        negate(own, [[1]]).buffer  # noqa: B018


VALUES = np.arange(120, dtype=np.int64).reshape(2, 3, 4, 5)


def test_a_slice_is_numpys(model):
    array = sc.DeviceArray(VALUES, model.device)

    @settings(max_examples=60)
    @given(basic_indices(VALUES.shape, allow_newaxis=True))
    def check(key):
        np.testing.assert_array_equal(array[key].numpy(), VALUES[key], strict=True)

    check()
    with pytest.raises(IndexError):
        array[2]
    with pytest.raises(TypeError, match="integers, slices"):
        array[[0, 1]]
    with pytest.raises(TypeError, match="not iterable"):
        1 in array  # noqa: B015


def test_a_slice_is_right_on_a_device_that_lacks_the_copy_program(backend, monkeypatch):
    monkeypatch.setattr(gpu := open_backend(backend), "has_built", lambda _: False)
    array = sc.DeviceArray(VALUES, gpu.device)
    for key in np.s_[1, 1:], np.s_[..., ::-2]:
        np.testing.assert_array_equal(array[key].numpy(), VALUES[key], strict=True)
