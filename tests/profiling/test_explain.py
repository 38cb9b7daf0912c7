import numpy as np
import pytest

import shadercache as sc
from shadercache.graph import splitting
from shadercache.planner.explaining import explain_model
from tests.profiling.networks import parsed, residual_block, tflite_file
from tests.tflite.files import Network, floats


def fates(explanation):
    found = {node.name: (node.op, node.role, node.fused_into) for node in explanation.nodes}
    assert len(found) == len(explanation.nodes)
    return found


def test_every_node_of_the_file_has_one_fate():
    assert fates(explain_model(residual_block())) == {
        "/first": ("Conv", "device", None),
        "/normed": ("BatchNormalization", "device", "/first"),
        "/gate": ("Sigmoid", "device", "/first"),
        "/swish": ("Mul", "device", "/first"),
        "/turned": ("Transpose", "folded", None),
        "/second": ("Conv", "device", None),
        "/sum": ("Add", "device", "/second"),
        "/rectified": ("Relu", "device", "/second"),
        "/unread": ("Neg", "unused", None),
        "/shape": ("Shape", "host", None),
        "/same": ("Reshape", "device", None),
        "/y": ("Softsign", "device", None),
    }


def test_a_model_from_the_cache_explains_itself_as_its_file_does(tmp_path):
    content = residual_block().SerializeToString()
    for _ in ("cold", "warm"):
        with sc.load(content, backend="moderngl", workers=0, cache_dir=tmp_path) as model:
            assert model.explain() == explain_model(content)
            assert model.explain().programs == tuple(program.name for program in model.programs)


def test_a_model_on_the_cpu_explains_what_a_gpu_would_do():
    with sc.load(residual_block(), backend="cpu") as model:
        assert model.explain() == explain_model(residual_block())


def test_an_operator_that_is_written_out_is_still_one_node():
    model = parsed(
        """net (float[8] x) => (float[8] y, float[8] fixed) {
            codes, scale, zero = DynamicQuantizeLinear(x)
            real = DequantizeLinear(codes, scale, zero)
            unchanged = Cast<to = 1>(real)
            fixed = DequantizeLinear(stored, step)
            y = Add(unchanged, fixed)
        }""",
        stored=np.arange(8, dtype=np.int8),
        step=np.float32(0.5),
    )
    found = fates(explain_model(model))
    assert {name: fate[:2] for name, fate in found.items()} == {
        "/codes": ("DynamicQuantizeLinear", "device"),
        "/real": ("DequantizeLinear", "device"),
        "/unchanged": ("Cast", "folded"),
        "/fixed": ("DequantizeLinear", "folded"),
        "/y": ("Add", "device"),
    }


def test_the_pieces_of_a_large_weight_stand_for_the_nodes_that_it_had(monkeypatch):
    monkeypatch.setattr(splitting, "LARGEST_PIECE", 64)
    text = "net (float[2, 8] x) => (float[2, 32] y) { dense = Gemm(x, w) y = Relu(dense) }"
    assert fates(explain_model(parsed(text, w=floats(8, 32)))) == {
        "/dense": ("Gemm", "device", None),
        "/y": ("Relu", "device", "/dense"),
    }


def test_a_choice_between_branches_is_the_files_if():
    model = parsed("""net (float[3] x, bool c) => (float[3] y) {
        y = If(c) <then_branch = a () => (float[3] p) { p = Neg(x) },
                   else_branch = b () => (float[3] q) { q = Abs(x) }>
    }""")
    assert sorted(node.op for node in explain_model(model).nodes) == ["Abs", "If", "Neg"]


def test_a_tflite_file_is_explained_by_its_own_operators():
    nodes = explain_model(tflite_file()[0]).nodes
    assert [(node.op, node.fused_into) for node in nodes] == [
        *(("CONV_2D", None), ("CONV_2D", None), ("ADD", "second")),
        *(("MUL", None), ("TANH", None), ("output", None)),
    ]


def test_unsupported_operators_are_listed_with_what_can_still_be_said():
    model = parsed("""net (float[3, 3] x) => (float y, float[3, 3] z) {
        before = Relu(x)
        det = Det(before)
        y = Exp(det)
        z = Softmax<flavour = 1>(x)
    }""")
    explanation = explain_model(model)
    assert explanation.unsupported == ("Det", "Softmax with the attribute 'flavour'")
    assert [node.role for node in explanation.nodes] == [
        *("device", "unsupported", "unknown", "unsupported")
    ]
    assert explanation.nodes[3].reason == explanation.unsupported[1]


def test_an_unsupported_tflite_operator_is_listed():
    n = Network()
    explanation = explain_model(n.packed(n("Mystery", n.input(floats(3)))))
    assert explanation.unsupported == ("tflite.custom.Mystery",)
    assert (explanation.nodes[0].op, explanation.nodes[0].role) == ("Mystery", "unsupported")


def test_an_unsupported_opset_is_listed_but_a_broken_file_raises():
    model = residual_block()
    model.opset_import[0].version = 99
    assert "opset 99" in explain_model(model).unsupported[0]
    with pytest.raises(sc.ModelError, match="truncated"):
        explain_model(model.SerializeToString()[:-9])
