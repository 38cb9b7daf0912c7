"""Arrays that stay on the device, between kernels and models."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shadercache as sc
from shadercache.backends import open_backend
from tests.operators.building import Input, build, onnx_type, op

ADD = sc.Kernel("fn run(i: i32) { y[i] += x[i]; }", reads={"x": "i32"}, writes={"y": "i32"})
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def add(backend):
    return ADD.load(backend=backend, workers=0)


def load(backend, *results, dtypes=("float32",)):
    model, _ = build(*results)
    for output, dtype in zip(model.graph.output, dtypes, strict=True):
        output.type.tensor_type.elem_type = onnx_type(dtype)
    return sc.load(model, backend=backend, workers=0)


@pytest.fixture(scope="module")
def appending(backend):
    """As a language model does with its key-value cache."""
    cache = op.Concat(Input(X, "past", (None, 3)), Input(X, "new", (None, 3)), axis=0)
    return load(backend, cache, op.Neg(cache), dtypes=["float32"] * 2)


@pytest.mark.parametrize("dtype", ["f4", "f2", "i8", "i4", "i1", "u4", "u1", "?"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5)])
def test_an_array_comes_back_as_it_went(add, dtype, shape):
    values = np.random.default_rng(0).integers(-100, 100, shape).astype(dtype).T
    array = sc.DeviceArray(values, add.device)
    assert (array.shape, array.dtype, array.device) == (values.shape, values.dtype, add.device)
    np.testing.assert_array_equal(array.numpy(), values, strict=True)


def test_a_simulations_state_is_updated_in_place_with_nothing_read_back(add, traffic):
    step = sc.DeviceArray(np.uint8([1, 2, 200]), add.device)
    state = add(x=step, y=3, on_device=True)["y"]
    for _ in range(9):
        assert add(x=step, y=state)["y"] is state
    assert not traffic
    assert state.numpy().tolist() == [10, 20, 2000]


def test_a_growing_cache_stays_on_the_device_and_earlier_ones_keep_their_values(appending, traffic):
    caches = [sc.DeviceArray(X[:0], appending.device)]
    for step in range(5):
        outputs = appending.run({"past": caches[-1], "new": X + step}, on_device=["y0"])
        caches.append(outputs["y0"])
    whole = np.concatenate([X + step for step in range(5)])
    np.testing.assert_array_equal(outputs["y1"], -whole)
    assert traffic == [X.nbytes * steps for steps in range(1, 6)]
    for steps, cache in enumerate(caches):
        np.testing.assert_array_equal(cache.numpy(), whole[: 2 * steps])


def test_an_input_that_decides_a_shape_is_read_each_time(backend):
    model = load(backend, op.Reshape(Input(X, "x"), Input(np.int64([3, 2]), "shape")))
    for shape in ([3, 2], [1, 6]):
        given = {"x": sc.DeviceArray(X, model.device), "shape": sc.DeviceArray(shape, model.device)}
        y = model.run(given, on_device=True)["y0"]
        np.testing.assert_array_equal(y.numpy(), X.reshape(shape), strict=True)


def test_a_shape_that_depends_on_data_works_and_the_result_outlives_its_model(backend):
    with load(backend, op.NonZero(Input(X)), dtypes=["int64"]) as model:
        y = model.run(sc.DeviceArray(X % 2, model.device), on_device=True)["y0"]
    np.testing.assert_array_equal(y.numpy(), np.nonzero(X % 2))


def test_a_fault_is_raised_even_if_nothing_else_is_read_back(backend):
    model = load(backend, op.Gather(Input(X, "x"), Input(np.int64([0]), "rows")))
    with pytest.raises(sc.InputError, match="index"):
        model.run({"x": X, "rows": sc.DeviceArray([5], model.device)}, on_device=True)


def test_memory_is_freed_with_the_last_array_that_shows_it(add, backend):
    live = open_backend(backend)._live
    before = set(live)
    array = add(x=[1, 2, 3, 4], y=4, on_device=True)["y"]
    view = array.reshape((2, -1))
    del array
    assert len(live - before) == 1
    assert view.numpy().tolist() == [[1, 2], [3, 4]]
    del view
    assert not live - before


def test_threads_share_arrays_and_lose_no_update(add, appending):
    total, ones = (sc.DeviceArray(np.full(100, n, np.int32), add.device) for n in (0, 1))
    past = sc.DeviceArray(X, add.device)

    def work(step):
        add(x=ones, y=total)
        cache = appending.run({"past": past, "new": X + step}, on_device=True)["y0"]
        return np.array_equal(cache.numpy(), [*X, *(X + step)])

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(60)))
    assert (total.numpy() == 60).all()


def test_an_array_cannot_be_both_read_and_written(add):
    array = sc.DeviceArray([1, 2], add.device)
    with pytest.raises(sc.InputError, match="'y' and 'x' are the same DeviceArray"):
        add(x=array.reshape((1, 2)), y=array)
    assert array.numpy().tolist() == [1, 2]


def test_an_array_of_another_device_is_refused(add, appending, backend):
    other = next(device for device in sc.devices() if device.backend != backend)
    foreign = sc.DeviceArray(X, other)
    with pytest.raises(sc.InputError, match=f"'past' is on .* through {other.backend}, but"):
        appending.run({"past": foreign, "new": X})
    with pytest.raises(sc.InputError, match=f"'y' is on .* through {other.backend}, but"):
        add(x=[1], y=foreign)


def test_a_model_on_the_cpu_neither_takes_nor_gives_one(add):
    model = load("cpu", op.Neg(Input(X)))
    with pytest.raises(sc.InputError, match="through cpu"):
        model.run(sc.DeviceArray(X, add.device))
    with pytest.raises(sc.InputError, match="runs on the CPU"):
        model.run(X, on_device=True)


def test_a_wrong_type_or_shape_is_refused(add, appending):
    def on_device(values):
        return sc.DeviceArray(values, add.device)

    with pytest.raises(sc.InputError, match="has type uint8, but the model takes float32"):
        appending.run({"past": on_device(X.astype("u1")), "new": X})
    with pytest.raises(sc.InputError, match=r"has shape \(3, 2\), but the model takes"):
        appending.run({"past": on_device(X.T), "new": X})
    with pytest.raises(sc.InputError, match="has type uint32, but kernel 'kernel' takes int32"):
        add(x=on_device(np.uint32([2**31])), y=1)
    with pytest.raises(sc.InputError, match="has type int8, but kernel 'kernel' writes int32"):
        add(x=[300], y=on_device(np.int8([0])))
    with pytest.raises(sc.InputError, match="does not fit the 32 bits"):
        on_device([2**40])
    with pytest.raises(sc.InputError, match="cannot hold an array of complex64"):
        on_device(X * 1j)


@pytest.mark.parametrize("leak", [np.asarray, pickle.dumps])
def test_it_is_never_read_back_by_accident(add, leak):
    with pytest.raises(TypeError, match=r"call its numpy\(\)"):
        leak(sc.DeviceArray(X, add.device))


def test_it_is_reshaped_as_a_numpy_array_is(add):
    array = sc.DeviceArray(X, add.device)
    for shape in ((3, -1), ([3, 2],), ((1, 1, 6),), (-1,)):
        assert array.reshape(*shape).ndim == X.reshape(*shape).ndim
        np.testing.assert_array_equal(array.reshape(*shape).numpy(), X.reshape(*shape), strict=True)


def test_ragged_values_and_the_cpu_are_refused(add):
    with pytest.raises(sc.InputError, match="not an array"):
        sc.DeviceArray([[1], [1, 2]], add.device)
    with pytest.raises(sc.InputError, match="once it is `ready`"):
        sc.DeviceArray(X, sc.Device("cpu", "XNNPACK", "LiteRT", software=True))
