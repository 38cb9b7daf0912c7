import logging
import sys
import time

import numpy as np
import onnx
import onnxruntime
import pytest

import shadercache as sc
from shadercache.backends import Backend, open_backend
from tests.backends.fresh_process import fresh
from tests.profiling.networks import IMAGE, parsed, residual_block, tflite_file
from tests.tflite.files import Network, floats, ints


@pytest.fixture(scope="module")
def block(backend):
    with sc.load(residual_block(), backend=backend, workers=0) as model:
        yield model


def convolutions(profile):
    return [kernel for kernel in profile.kernels if kernel.program.startswith("matrix")]


def test_a_profile_has_the_right_outputs_and_prints_nothing(block, capfd):
    session = onnxruntime.InferenceSession(residual_block().SerializeToString())
    (expected,) = session.run(None, {"x": IMAGE})
    np.testing.assert_allclose(block.profile(IMAGE).outputs["y"], expected, atol=1e-5)
    assert capfd.readouterr() == ("", "")


def test_a_fused_kernel_names_all_that_it_stands_for(block, backend):
    first, second = convolutions(block.profile(IMAGE))
    assert first.nodes == ("/first", "/normed", "/gate", "/swish")
    assert first.ops == ("Conv", "BatchNormalization", "Sigmoid", "Mul")
    assert (second.ops, second.folded) == (("Conv", "Add", "Relu"), {"/turned": "Transpose"})
    assert (first.backend, first.device) == (backend, block.device)
    assert [x.shape for x in first.inputs] == [IMAGE.shape, (4, 4, 3, 3), (4,)]
    assert [(y.dtype, y.shape) for y in first.outputs] == [(np.float32, IMAGE.shape)]
    assert first.bytes_added == IMAGE.nbytes
    assert first.variant["class"] == "software"


def test_there_is_a_kernel_for_each_launch_of_an_ordinary_run(block, monkeypatch):
    recorded, record = [], Backend.record
    monkeypatch.setattr(Backend, "record", lambda it, x: recorded.extend(x) or record(it, x))
    block.run(x := floats(2, 4, 5, 7))
    launched = [launch.shader.name for launch in recorded]
    assert [kernel.program for kernel in block.profile(x).kernels] == launched
    assert launched


def test_the_peak_is_what_a_fresh_model_allocates(backend, block, monkeypatch):
    block.run(floats(1, 4, 40, 40))
    peak, sizes, allocate = block.profile(IMAGE).peak_bytes, [], Backend.allocate
    monkeypatch.setattr(Backend, "allocate", lambda it, n: sizes.append(n) or allocate(it, n))
    with sc.load(residual_block(), backend=backend, workers=0) as model:
        model.run(IMAGE)
    assert peak == sum(sizes)


def test_the_clock_is_the_devices_only_where_its_timer_sees_the_work(block, backend):
    started = time.perf_counter()
    profile = block.profile(floats(1, 4, 128, 128))
    elapsed_ms = 1000 * (time.perf_counter() - started)
    # llvmpipe's OpenGL timer ignores compute shaders.
    assert profile.clock == {"wgpu": "device", "moderngl": "host"}[backend]
    times = [profile.upload_ms, profile.download_ms, *(x.time_ms for x in profile.kernels)]
    assert min(times) > 0
    assert sum(times) + profile.run_ms < elapsed_ms
    # No core does 2.4 million multiplications in 10 microseconds.
    assert convolutions(profile)[0].time_ms > 0.01


def test_a_device_without_timestamps_is_timed_by_the_host(monkeypatch):
    with sc.load(residual_block(), backend="wgpu", workers=0) as model:
        monkeypatch.setattr(open_backend("wgpu", model.device), "_has_timer", False)
        profile = model.profile(IMAGE)
    assert profile.clock == "host"
    assert all(kernel.time_ms > 0 for kernel in profile.kernels)


def test_a_plan_of_several_segments_is_profiled_whole(backend):
    model = parsed("""net (float[n] x) => (float[m] y) {
        total = ReduceSum(x)
        count = Cast<to = 7>(total)
        spread = Expand(total, count)
        y = Neg(spread)
    }""")
    with sc.load(model, backend=backend, workers=0) as loaded:
        profile = loaded.profile(np.float32([1, 2, 4]))
    np.testing.assert_array_equal(profile.outputs["y"], [-7] * 7)
    assert [kernel.ops for kernel in profile.kernels] == [("ReduceSum",), ("Neg",)]
    assert profile.kernels[1].outputs[0].shape == (7,)
    transfers = [span.name for span in profile.spans if span.kind == "transfer"]
    assert transfers == ["upload", "download"] * 2


def test_a_profile_that_outgrows_the_buffers_leaves_the_model_sound(backend):
    model = parsed(
        """net (float[1] x) => (float[m] y) {
            drawn = RandomNormalLike<mean = 4000.0, scale = 500.0>(x)
            count = Cast<to = 7>(drawn)
            spread = Expand(x, count)
            y = Neg(spread)
        }"""
    )
    for _ in range(12):  # The timed run draws the most in one case of three.
        with sc.load(model, backend=backend, workers=0) as loaded:
            assert (loaded.profile([3.0]).outputs["y"] == -3).all()
            assert (loaded.run([5.0])["y"] == -5).all()


def test_bad_inputs_and_a_closed_model_are_refused_as_by_run(backend):
    model = sc.load(residual_block(), backend=backend, workers=0)
    with model, pytest.raises(sc.InputError, match="has shape"):
        model.profile(IMAGE[0])
    with pytest.raises(sc.ShaderCacheError, match="closed"):
        model.profile(IMAGE)


def test_debug_logging_has_a_line_for_each_kernel(block, caplog):
    with caplog.at_level(logging.DEBUG, "shadercache"):
        profile = block.profile(IMAGE)
    assert len(caplog.messages) == len(profile.kernels)
    assert any("/rectified" in line for line in caplog.messages)


def _load_twice(path, cache_dir):
    model = sc.load(path, backend="moderngl", cache_dir=cache_dir, workers=2)
    model.run(IMAGE)
    imported = [name for name in sys.modules if name.startswith("shadercache.")]
    profiles = [model.profile(IMAGE)]
    profiles.append(sc.load(path, backend="moderngl", cache_dir=cache_dir).profile(IMAGE))
    kernels = [[[x.origin, x.compile_ms, x.nodes, x.folded] for x in y.kernels] for y in profiles]
    return kernels, list(profiles[0].load_ms), imported


@pytest.mark.slow
def test_a_warm_start_keeps_names_and_costs_and_imports_no_profiler(tmp_path):
    onnx.save(residual_block(), path := tmp_path / "block.onnx")
    (cold, _), phases, _ = fresh(_load_twice, path, tmp_path / "cache")
    (warm, again), _, imported = fresh(_load_twice, path, tmp_path / "cache")
    for kernels, origin in ((cold, "compiled"), (warm, "disk"), (again, "memory")):
        assert kernels == [[origin, *kernel[1:]] for kernel in cold]
    assert all(compile_ms > 0 for _, compile_ms, *_ in cold)
    assert phases == ["model and device", "cache lookup", "weights", "programs", "storing"]
    assert "shadercache.planner.preparing" not in imported
    assert not [x for x in imported for word in ("profil", "watch", "explain") if word in x]


def test_onnx_runtime_names_each_nodes_provider():
    with sc.load(residual_block(), backend="cpu") as model:
        profile = model.profile(IMAGE)
        np.testing.assert_array_equal(profile.outputs["y"], model.run(IMAGE)["y"])
    assert {(x.backend, x.program) for x in profile.kernels} == {("cpu", "CPUExecutionProvider")}
    (last,) = (kernel for kernel in profile.kernels if kernel.nodes == ("/y",))
    assert (last.ops, last.outputs[0].shape) == (("Softsign",), IMAGE.shape)
    assert last.bytes_added == IMAGE.nbytes


def test_litert_names_what_its_delegate_took():
    n = Network()
    turned = n("REVERSE_V2", n("LOGISTIC", n.input(floats(2, 8))), ints(1))
    with sc.load(n.finish(n("TANH", turned)), backend="cpu") as model:
        kernels = model.profile(n.feed).kernels
    assert [(*x.ops, x.program, x.time_ms) for x in kernels] == [
        ("LOGISTIC", "XNNPACK", None),
        ("REVERSE_V2", "LiteRT", None),
        ("TANH", "XNNPACK", None),
    ]


def test_a_tflite_kernel_has_the_files_names(backend):
    content, feed = tflite_file()
    with sc.load(content, backend=backend, workers=0) as model:
        _, second = convolutions(model.profile(feed))
    assert (second.nodes, second.ops) == (("second", "sum"), ("CONV_2D", "ADD"))
