"""The host's state, limits, threads and lifetime."""

import ctypes
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shadercache as sc
from bench.probes.hosts import HOSTS
from shadercache.backends.gl.internals import loader_of
from tests.adopted.programs import DOUBLE, negate, negation

PIXELS = np.arange(45, dtype=np.uint8).reshape(3, 5, 3)
# The program, the active texture unit and its texture, five kinds of buffer, and the pixel store.
GL_STATE = (0x8B8D, 0x84E0, 0x8069, 0x90D3, 0x8F36, 0x8F37, 0x88ED, 0x88EF, 0x0D05, 0x0CF5)
STORAGE_BINDING = 0x90D3


def gl_function(context, name):
    return ctypes.CFUNCTYPE(None)(loader_of(context).load_opengl_function(name))


def gl_state(context):
    values = [ctypes.c_int() for _ in range(len(GL_STATE) + 4)]
    for name, value in zip(GL_STATE, values, strict=False):
        gl_function(context, "glGetIntegerv")(name, ctypes.byref(value))
    for index, value in enumerate(values[-4:]):
        gl_function(context, "glGetIntegeri_v")(STORAGE_BINDING, index, ctypes.byref(value))
    return [value.value for value in values]


@pytest.fixture
def new_host(hosts, backend):
    return HOSTS[backend]()


def test_the_hosts_bindings_program_and_pending_error_stay(hosts):
    import moderngl

    host = HOSTS["moderngl"]()
    context, texture, buffer = host.device, host.texture(PIXELS), host.buffer(np.float32([1, 2]))
    context.compute_shader("#version 430\nlayout(local_size_x = 1) in; void main() {}").run()
    texture.use(3)
    for index in range(4):
        buffer.bind_to_storage_buffer(index)
    gl_function(context, "glPixelStorei")(0x0D05, 8)
    gl_function(context, "glEnable")(0)
    before = gl_state(context)

    model = sc.load(negation(), device=context, workers=0)
    x = sc.DeviceArray.from_texture(texture, model.device)
    x.to_texture(texture)
    negate(model, x[..., 0]).buffer  # noqa: B018
    model.run(sc.DeviceArray.from_buffer(buffer, model.device, (1, 2)))
    np.testing.assert_allclose(255 * x.numpy(), PIXELS, rtol=1e-6)
    model.close()

    assert gl_state(context) == before
    assert (context.error, context.error) == ("GL_INVALID_ENUM", "GL_NO_ERROR")
    assert moderngl.get_context() is context


def test_wgpus_errors_go_to_whoever_caused_them(hosts, caplog):
    import wgpu

    device = hosts["wgpu"].device
    broken = sc.Kernel("fn run(i: i32) { y[i] = missing; }", writes={"y": "f32"})
    with pytest.raises(sc.CompileError, match="missing"):
        broken.load(device=device, workers=0)
    assert not [record for record in caplog.records if record.name == "wgpu"]
    with pytest.raises(wgpu.GPUValidationError):
        device.create_shader_module(code="nonsense")
    assert DOUBLE.load(device=device, workers=0)(x=[1], y=1)["y"] == 2


def test_the_hosts_limits_hold_and_not_the_adapters(hosts):
    host = HOSTS["wgpu"](
        max_storage_buffer_binding_size=2**20, max_compute_workgroups_per_dimension=64
    )
    model = sc.load(negation(), device=host.device, workers=0)
    values = np.arange(2**18, dtype=np.float32).reshape(512, 512)
    np.testing.assert_array_equal(negate(model, values).numpy(), -values)
    with pytest.raises(sc.InputError, match="limit for one binding is 1 MiB"):
        negate(model, np.zeros((513, 512)))
    texture = host.texture(np.zeros((513, 512, 4), np.uint8))
    with pytest.raises(sc.InputError, match="limit for one binding is 1 MiB"):
        sc.DeviceArray.from_texture(texture, model.device, shape=(2, 2))


def uses_of(host, model):
    device, kernel = model.device, DOUBLE.load(device=model.device, workers=0)
    texture, buffer = host.texture(PIXELS[..., :1]), host.buffer(np.zeros(4))
    x = sc.DeviceArray(np.zeros((3, 5)), device)
    return [
        lambda: model.run(x),
        lambda: model.run([[1]]),
        lambda: kernel(x=[1], y=1),
        lambda: sc.DeviceArray([1], device),
        lambda: sc.DeviceArray.from_texture(texture, device),
        lambda: sc.DeviceArray.from_buffer(buffer, device),
        lambda: x.to_texture(texture),
        lambda: x.buffer,
        lambda: x[1],
        x.numpy,
    ]


def test_another_thread_may_use_wgpu_and_is_refused_on_moderngl(host, model, backend):
    with ThreadPoolExecutor(1) as other:
        errors = [other.submit(use).exception() for use in uses_of(host, model)]
    if backend == "wgpu":
        assert set(errors) == {None}
    else:
        assert all(isinstance(e, sc.DeviceError) and "this thread" in str(e) for e in errors)
    assert negate(model, [[1]]).numpy() == -1


def test_a_context_that_is_not_current_is_refused(hosts):
    first, _ = HOSTS["moderngl"](), HOSTS["moderngl"]()
    with pytest.raises(sc.DeviceError, match="not current"):
        sc.load(negation(), device=first.device)


def test_a_released_device_is_an_error(new_host):
    model = sc.load(negation(), device=new_host.device, workers=0)
    uses = uses_of(new_host, model)
    new_host.release(new_host.device)
    assert not model.ready
    for use in [*uses, lambda: sc.load(negation(), device=new_host.device)]:
        with pytest.raises(sc.DeviceError, match=r"released|destroyed"):
            use()
    model.close()


def test_programs_last_as_long_as_the_hosts_device_and_no_longer(hosts, backend):
    host, earlier = HOSTS[backend](), set(threading.enumerate())
    sc.load(negation(), device=host.device, workers=0).close()
    gc.collect()
    model = sc.load(negation(), device=host.device, workers=0)
    assert model.stats.from_memory == len(model.programs)
    del host, model
    HOSTS["moderngl"]()  # moderngl keeps the newest context
    for _ in range(2):
        gc.collect()
    for thread in set(threading.enumerate()) - earlier:
        thread.join(10)
        assert not thread.is_alive()
