"""Values and bindings: arrays, DLPack, addresses, and staying on the GPU."""

import gc
from unittest import mock

import numpy as np
import onnxruntime as real
import pytest
from onnx import TensorProto

import shadercache as sc
import shadercache.onnxruntime as ort
from tests.operators.building import Input, op, typed_model

X = np.float32([[1, -2, 3], [4, 5, -6]])
from_numpy = ort.OrtValue.ortvalue_from_numpy


@pytest.fixture(scope="module")
def decoder():
    """It appends "new" to "past", which gives "y0". "y1" is the sum of that."""
    past, new = Input(X, "past", ("length", 3)), Input(X, "new", (1, 3))
    present = op.Concat(past, new, axis=0)
    return typed_model(present, op.ReduceSum(present, keepdims=0)).SerializeToString()


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", *"efd"])
def test_values_are_described_and_read_alike(dtype):
    def seen(module):
        x = np.abs(X).astype(dtype)
        value = module.OrtValue.ortvalue_from_numpy(x)
        empty = module.OrtValue.ortvalue_from_shape_and_type([2, 0], value.element_type())
        return (
            (np.asarray(value).tolist(), np.asarray(value).dtype, np.asarray(value, "f8").dtype),
            (np.shares_memory(np.asarray(value), x), np.shares_memory(np.array(value), x)),
            (value.element_type(), value.tensor_size_in_bytes(), value.data_ptr() - x.ctypes.data),
            (value.has_value(), value.is_sparse_tensor(), value.is_tensor_sequence()),
            (empty.shape(), empty.data_type(), tuple(value.__dlpack_device__())),
        )

    assert seen(ort) == seen(real)


@pytest.mark.parametrize("as_capsule", [False, True])
def test_dlpack_shares_memory_both_ways(as_capsule):
    x = X.copy()
    value = ort.OrtValue.from_dlpack(x.__dlpack__() if as_capsule else x)
    value.update_inplace(2 * X)
    assert x.tolist() == (2 * X).tolist()
    assert np.shares_memory(np.from_dlpack(value), x)
    del x
    gc.collect()
    assert real.OrtValue.from_dlpack(value).numpy().tolist() == (2 * X).tolist()


def test_a_value_for_the_gpu_gives_only_copies():
    value = from_numpy(X, "cuda")
    for array in (value.numpy(), np.asarray(value), np.from_dlpack(value)):
        assert array.tolist() == X.tolist()
        assert not np.shares_memory(array, value.numpy())
    with pytest.raises(ValueError, match="only as a copy"):
        np.asarray(value, copy=False)
    with pytest.raises(sc.UnsupportedModelError, match="no address"):
        value.data_ptr()


def test_addresses_on_the_cpu_are_read_and_written_by_each_run(path, backend):
    def results(session):
        x, count, y = X.copy(), np.array(3), np.zeros_like(X)
        binding = session.io_binding()
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_input("count", "cpu", 0, TensorProto.INT64, [], count.ctypes.data)
        binding.bind_output("y0", "cpu", 0, np.float32, y.shape, y.ctypes.data)
        x += 1
        session.run_with_iobinding(binding)
        return y.tolist()

    assert results(ort.InferenceSession(path, backend=backend)) == (3 * (X + 1)).tolist()
    assert results(real.InferenceSession(path)) == (3 * (X + 1)).tolist()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("cuda", 0, np.float32, [1], 4096), "another library's GPU memory"),
        (("cpu", 0, np.float32, [1], 0), "must be an address"),
        (("cpu", 0, np.float32, [-1], 4096), "needs a type and a shape"),
        (("cpu", 0, object, [1], 4096), "element type"),
        (("cpu", 0, TensorProto.BFLOAT16, [1], 4096), "element type 16"),
    ],
)
def test_an_address_that_cannot_be_read_is_refused(arguments, cause):
    with pytest.raises(sc.ShaderCacheError, match=cause):
        ort.IOBinding(None).bind_input("x", *arguments)


def _decode(session, steps):
    """Return the last cache, and each step's sum."""
    binding, cache, sums = session.io_binding(), from_numpy(X[:0], "cuda"), []
    for step in range(steps):
        binding.bind_ortvalue_input("past", cache)
        binding.bind_cpu_input("new", X[:1] + step)
        binding.bind_output("y0", "cuda")
        binding.bind_output("y1")
        session.run_with_iobinding(binding)
        cache, total = binding.get_outputs()
        sums.append(total.numpy().item())
    return cache, sums


def test_a_decoders_cache_stays_on_the_gpu(decoder, backend):
    session = ort.InferenceSession(decoder, backend=backend)
    with mock.patch.object(sc.DeviceArray, "numpy", side_effect=AssertionError):
        cache, sums = _decode(session, 3)
        with pytest.raises(AssertionError):
            cache.numpy()
    assert (cache.device_name(), cache.shape(), sums) == ("cuda", [3, 3], [2, 7, 15])
    assert np.asarray(cache).tolist() == [(X[0] + step).tolist() for step in range(3)]


def test_the_same_decoder_runs_on_the_cpu_and_reads_a_gpus_cache(decoder, backend):
    on_cpu = ort.InferenceSession(decoder, backend="cpu")
    assert _decode(on_cpu, 3)[1] == [2, 7, 15]
    cache, _ = _decode(ort.InferenceSession(decoder, backend=backend), 3)
    assert on_cpu.run(["y1"], {"past": cache, "new": X[:1]}) == [17]


def test_one_value_on_the_gpu_may_be_an_input_and_an_output(path, backend):
    session, value = ort.InferenceSession(path, backend=backend), from_numpy(X, "cuda")
    binding, earlier = session.io_binding(), from_numpy(0 * X, "cuda")
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_input("count", from_numpy(np.array(2), "cuda"))
    binding.bind_ortvalue_output("y0", value)
    session.run_with_iobinding(binding)
    ort.copy_tensors([value], [earlier])
    session.run_with_iobinding(binding)
    assert [earlier.numpy().tolist(), value.numpy().tolist()] == [(k * X).tolist() for k in (2, 4)]
    value.update_inplace(-X)
    session.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu()[0].tolist() == (-2 * X).tolist()
