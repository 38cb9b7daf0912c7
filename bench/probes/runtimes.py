"""Opening a model on each runtime, as its users would. Only its own libraries are imported."""

from collections.abc import Callable
from typing import Any

WEBGPU = "ONNX Runtime WebGPU"
NCNN = "ncnn"
CPU = "ONNX Runtime CPU"
PYTORCH = "PyTorch CUDA"
BACKENDS = ("moderngl", "wgpu")

Arrays = dict[str, Any]
Run = Callable[[Arrays], Arrays]


def open_runtime(runtime: str, model: str) -> Run:
    """`runtime` is one of the names above, a backend, or "auto"."""
    if peer := {WEBGPU: _webgpu, NCNN: _ncnn, CPU: _cpu, PYTORCH: _pytorch}.get(runtime):
        return peer(model)
    import shadercache

    backend: Any = runtime
    return shadercache.load(model, backend=backend).run


def _webgpu(model: str) -> Run:
    import onnxruntime
    import onnxruntime_ep_webgpu as plugin

    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == plugin.get_ep_name()]
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_provider_for_devices(devices[:1], {})
    # By default, a session that fails on the GPU carries on with the far faster CPU provider.
    session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
    if session.get_providers()[0] != plugin.get_ep_name():
        raise RuntimeError("ONNX Runtime did not take the WebGPU device")
    return _session_run(session)


def _cpu(model: str) -> Run:
    import onnxruntime

    return _session_run(onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]))


def _pytorch(model: str) -> Run:
    from bench.probes.pytorch import open_in_pytorch

    return open_in_pytorch(model, "cuda")


def _session_run(session: Any) -> Run:
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def _ncnn(param: str) -> Run:
    import ncnn

    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    for option in dir(net.opt):
        if option.startswith(("use_fp16", "use_bf16")):
            setattr(net.opt, option, False)
    if net.load_param(param) or net.load_model(param.removesuffix("param") + "bin"):
        raise RuntimeError("ncnn cannot load the converted model")
    if not net.opt.use_vulkan_compute:
        raise RuntimeError("ncnn finds no Vulkan device, and would run on the CPU")
    names = net.output_names()

    def run(inputs: Arrays) -> Arrays:
        (picture,) = inputs.values()
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(picture, batch_index=0))
            return {name: extractor.extract(name)[1].numpy(batch_index=0).copy() for name in names}

    return run
