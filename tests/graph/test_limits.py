"""Small files that describe vast models are refused before they take the memory."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, parser

import shadercache as sc

HEADER = '<ir_version: 10, opset_import: ["": 21, "my": 1]>\n'
FUNCTION = '<domain: "my", opset_import: ["": 21, "my": 1]>\n'
CALLER = HEADER + "g (float[1] x) => (float[1] y) { y = my.F0 (x) }\n"


def refusal(model, error, backend, x=(1,)):
    """The message, once it is clear that little was allocated on the way to it."""
    tracemalloc.start()
    try:
        with pytest.raises(error) as raised, sc.load(model, backend=backend, workers=0) as loaded:
            loaded.run(x)
        assert tracemalloc.get_traced_memory()[1] < 2**28
    finally:
        tracemalloc.stop()
    return str(raised.value)


def test_too_many_nodes(backend):
    model = parser.parse_model(HEADER + "g (float[1] x) => (float[1] y) { y = Neg (x) }")
    model.graph.node.extend([model.graph.node[0]] * 200_000)
    assert "limit is 200,000" in refusal(model, sc.ModelError, backend)


def test_functions_that_multiply(backend):
    calls = "a = my.F{0} (x) b = my.F{0} (a) c = my.F{0} (b) y = my.F{0} (c)"
    levels = [f"{FUNCTION} F{n} (x) => (y) {{ {calls.format(n + 1)} }}" for n in range(20)]
    text = CALLER + "\n".join(levels) + FUNCTION + "F20 (x) => (y) { y = Neg (x) }"
    assert "limit is 200,000" in refusal(parser.parse_model(text), sc.ModelError, backend)


def test_a_function_that_calls_itself(backend):
    model = parser.parse_model(CALLER + FUNCTION + "F0 (x) => (y) { y = my.F0 (x) }")
    assert "calls itself" in refusal(model, sc.ModelError, backend)


@pytest.mark.parametrize("depth", [25, 200])
def test_branches_that_nest_too_deeply(depth, backend):
    model = parser.parse_model(HEADER + "g (bool[1] x) => (bool[1] y) { y = Not (x) }")
    graph = model.graph
    for _ in range(depth):
        graph.node[0].op_type = "If"
        graph = graph.node[0].attribute.add(name="then_branch", type=5).g
        graph.node.add(op_type="Not", input=["x"], output=["y"])
    assert "nest" in refusal(model, sc.ModelError, backend)


@pytest.mark.parametrize(
    "body",
    [
        "n = Constant <value_ints = [1000000, 1000000]> () y = Expand (x, n)",
        "n = Constant <value_ints = [40000, 40000]> () c = ConstantOfShape (n) y = Add (x, c)",
        "n = Constant <value_ints = [2000000000]> () y = Tile (x, n)",
        'n = Constant <value_ints = [0, 2000000000]> () y = Pad <mode = "edge"> (x, n)',
        """a = Constant <value_float = 0.0> () b = Constant <value_float = 2e9> ()
           c = Constant <value_float = 1.0> () r = Range (a, b, c) y = Add (x, r)""",
    ],
    ids=["expand", "constant", "tile", "pad", "range"],
)
def test_a_vast_tensor(body, backend):
    model = parser.parse_model(f"{HEADER} g (float[1] x) => (float[N] y) {{ {body} }}")
    message = refusal(model, sc.InputError, backend)
    assert "elements" in message or "limit for one binding" in message


def test_constants_that_double_again_and_again(backend):
    model = parser.parse_model(HEADER + "g (float[1] x) => (float[N] y) { y = Add (x, c60) }")
    model.graph.initializer.append(helper.make_tensor("c0", TensorProto.FLOAT, [1], [1]))
    model.graph.node.extend(
        helper.make_node("Concat", [f"c{n}"] * 2, [f"c{n + 1}"], axis=0) for n in range(60)
    )
    assert "limit for one binding" in refusal(model, sc.InputError, backend)


def test_a_weight_that_claims_a_vast_shape(backend):
    model = parser.parse_model(HEADER + "g (float[1] x) => (float[N] y) { y = Add (x, w) }")
    model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[2**20, 2**20])
    assert "2,147,483,647 elements" in refusal(model, sc.ModelError, backend)


def test_a_vast_input_is_not_converted(backend):
    model = parser.parse_model(HEADER + "g (float[N] x) => (float[N] y) { y = Neg (x) }")
    vast = np.broadcast_to(np.float64(1), 10**9)
    assert "limit for one binding" in refusal(model, sc.InputError, backend, vast)


def with_overlapping_weights(folder, count):
    """Each weight is a megabyte of one file, and starts a number later than the one before."""
    np.arange(2**18 + count, dtype="f4").tofile(folder / "data")
    names = [f"w{n}" for n in range(count)]
    model = parser.parse_model(f"{HEADER} g (float[1] x) => (float[N] y) {{ y = Max (x) }}")
    model.graph.node[0].input.extend(names)
    for n, name in enumerate(names):
        weight = model.graph.initializer.add(name=name, dims=[2**18], data_type=TensorProto.FLOAT)
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="data")
        weight.external_data.add(key="offset", value=str(4 * n))
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


def test_external_data_may_overlap_within_the_budget(backend, tmp_path):
    with sc.load(with_overlapping_weights(tmp_path, 3), backend=backend, workers=0) as loaded:
        np.testing.assert_array_equal(loaded.run([0])["y"], np.arange(2**18) + 2)
    assert "work budget" in refusal(with_overlapping_weights(tmp_path, 400), sc.ModelError, backend)


def test_a_model_that_exceeds_the_memory_of_the_process_is_refused(tmp_path):
    path = with_overlapping_weights(tmp_path, 1)
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].dims[0] = 2**30
    path.write_bytes(model.SerializeToString())
    os.truncate(tmp_path / "data", 2**32)  # a hole, which takes no room on the disk
    script = """
import resource, sys
import shadercache as sc
from shadercache.graph import read_model
resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
try:
    read_model(sys.argv[1])
except sc.ModelError as error:
    print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert "more memory than this process may have" in said


def test_outputs_that_exceed_the_memory_of_the_process_are_refused(backend):
    script = """
import resource, sys
import shadercache as sc
model = sc.load(sys.stdin.buffer.read(), backend=sys.argv[1], workers=0)
model.run([1])
with open("/proc/self/statm") as sizes:
    used = int(sizes.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**26, resource.RLIM_INFINITY))
try:
    kept = [model.run([1]) for _ in range(8)]
except sc.InputError as error:
    print(error)
"""
    body = "n = Constant <value_ints = [10000000]> () y = Expand (x, n)"
    model = parser.parse_model(f"{HEADER} g (float[1] x) => (float[N] y) {{ {body} }}")
    command = [sys.executable, "-c", script, backend]
    said = subprocess.check_output(command, input=model.SerializeToString())
    assert b"more memory than this process may have" in said
