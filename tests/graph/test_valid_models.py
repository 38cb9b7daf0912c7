"""A valid model runs, or is refused as unsupported in its own terms. It is never malformed."""

import numpy as np
import pytest
from onnx import parser

import shadercache as sc
from tests.operators.building import call
from tests.operators.comparing import assert_matches

HEADER = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>\n'


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_a_reduction_of_an_empty_constant_gives_its_identity(backend, dtype):
    ends = [-np.inf, np.inf] if dtype == "float32" else [-(2**31), 2**31 - 1]
    nothing = np.zeros((2, 0), dtype)
    results = [call(f"Reduce{name}", nothing, [1]) for name in ("Max", "Min", "Sum", "Prod")]
    assert_matches(backend, *results, reference=[np.full((2, 1), x, dtype) for x in (*ends, 0, 1)])


FAILING = {
    "index": "k = Constant <value_ints = [9]> () t = Gather (w, k)",
    "shape": "k = Constant <value_ints = [7]> () t = Reshape (w, k)",
    "local": "k = Constant <value_floats = [1.0]> () i = Constant <value_ints = [9]> () "
    "t = Gather (k, i)",
    "on the device": "t = Softmax <axis = 5> (w)",
}


@pytest.mark.parametrize("name", FAILING)
@pytest.mark.parametrize("known", [False, True])
def test_a_node_that_would_fail_is_harmless_in_a_branch_that_is_not_taken(backend, name, known):
    condition = "c = Constant <value = bool {0}> ()" if known else "c = Cast <to = 9> (x)"
    model = parser.parse_model(f"""{HEADER} g (float[1] x) => (float[N] y)
        <float[2, 32] w = {{{", ".join(["1"] * 64)}}}> {{
        {condition}
        y = If (c) <then_branch = a () => (float[N] t) {{ {FAILING[name]} }},
                    else_branch = b () => (float[N] e) {{ e = Exp (x) }}> }}""")
    with sc.load(model, backend=backend, workers=0) as loaded:
        assert loaded.run([0])["y"].tolist() == [1]
        if not known:
            with pytest.raises(sc.InputError, match="node 't'"):
                loaded.run([1])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Cast <to = 22> (x)", "element type int4"),
        ("y = QuantizeLinear <output_dtype = 6> (x, x)", "  QuantizeLinear with a result of int32"),
        ("y = QuantizeLinear <later = 1> (x, x)", "QuantizeLinear with the attribute 'later'"),
        (
            'y = com.microsoft.FusedGemm <activation = "ScaledTanh"> (x, x)',
            "FusedGemm with the activation 'ScaledTanh'",
        ),
    ],
)
def test_a_refusal_names_what_the_model_has(body, words):
    model = parser.parse_model(f"{HEADER} g (float[1, 1] x) => (float[1, 1] y) {{ {body} }}")
    with pytest.raises(sc.UnsupportedModelError, match=words):
        sc.load(model, workers=0)
