"""What `Model.run` takes as it comes, and what it refuses."""

import re

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, op, typed_model

PICTURE = np.arange(24, dtype=np.float32).reshape(1, 3, 2, 4)


def doubling(dtype, shape):
    x = Input(np.zeros((), dtype), "x", shape)
    return sc.load(typed_model(op.Add(x, x), dtype=dtype), workers=0)


@pytest.fixture(scope="module")
def pictures():
    return doubling("float32", ("batch", 3, 2, 4))


@pytest.fixture(scope="module")
def tokens():
    return doubling("int64", ("length",))


@pytest.mark.parametrize(
    "given",
    [
        pytest.param(PICTURE, id="bare"),
        pytest.param({"x": PICTURE}, id="named"),
        pytest.param(PICTURE.tolist(), id="lists"),
        pytest.param(PICTURE.astype(np.float64), id="float64"),
        pytest.param(PICTURE.astype(np.float16), id="float16"),
        pytest.param(PICTURE.astype(np.uint8), id="uint8"),
        pytest.param(PICTURE.astype(">f4"), id="big-endian"),
        pytest.param(np.asfortranarray(PICTURE), id="column-major"),
        pytest.param(PICTURE.repeat(2, axis=3)[..., ::2], id="strided"),
        pytest.param(np.flip(np.flip(PICTURE).copy()), id="reversed"),
        pytest.param(
            np.frombuffer(b"?" + bytes(PICTURE), "f4", offset=1).reshape(1, 3, 2, 4),
            id="read-only and unaligned",
        ),
    ],
)
def test_the_same_values_in_any_form_give_the_same_result(pictures, given):
    np.testing.assert_array_equal(pictures.run(given)["y0"], 2 * PICTURE, strict=True)


@pytest.mark.parametrize(
    "given", [[1, 100], np.int8([1, 100]), np.uint64([1, 100]), range(1, 101, 99)]
)
def test_integers_of_any_width_serve_as_int64(tokens, given):
    np.testing.assert_array_equal(tokens.run(given)["y0"], np.int64([2, 200]), strict=True)


def test_an_empty_list_gives_an_empty_result(tokens):
    np.testing.assert_array_equal(tokens.run([])["y0"], np.int64([]), strict=True)


def test_an_npz_file_is_a_mapping_of_inputs(pictures, tmp_path):
    np.savez(tmp_path / "inputs.npz", x=PICTURE)
    with np.load(tmp_path / "inputs.npz") as inputs:
        np.testing.assert_array_equal(pictures.run(inputs)["y0"], 2 * PICTURE)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"image": PICTURE}, "takes the inputs ['x'], but was given ['image']"),
        ({}, "takes the inputs ['x'], but was given []"),
        ({"x": PICTURE, "z": PICTURE}, "was given ['x', 'z']"),
        (PICTURE[..., :3], "has shape (1, 3, 2, 3), but the model takes ('batch', 3, 2, 4)"),
        (PICTURE[0], "is the batch axis missing?"),
        (PICTURE.transpose(0, 2, 3, 1), "is it channels-last?"),
        (PICTURE.astype(np.complex64), "has type complex64, but the model takes float32"),
        ("photo.jpg", "but the model takes float32"),
        (None, "but the model takes float32"),
        ([[1, 2], [3]], "input 'x' is not an array"),
    ],
)
def test_a_wrong_input_is_told_what_was_expected(pictures, given, message):
    with pytest.raises(sc.InputError, match=re.escape(message)):
        pictures.run(given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([0.5], "has type float64, but the model takes int64"),
        ([2**31], "2147483648"),
        (np.uint64([2**63]), "9223372036854775808"),
    ],
)
def test_an_integer_input_is_never_rounded_or_wrapped(tokens, given, message):
    with pytest.raises(sc.InputError, match=message):
        tokens.run(given)


def test_a_value_beyond_a_narrow_type_is_refused():
    with pytest.raises(sc.InputError, match="the value 256, but the model takes uint8"):
        doubling("uint8", (2,)).run([255, 256])


def test_a_bare_array_is_refused_when_there_are_several_inputs():
    model = sc.load(typed_model(op.Add(Input(PICTURE, "a"), Input(PICTURE, "b"))), workers=0)
    with pytest.raises(sc.InputError, match=re.escape("['a', 'b']; pass a dict")):
        model.run(PICTURE)


def test_open_axes_that_disagree_name_the_node_and_the_shapes():
    model = sc.load(typed_model(op.MatMul(Input(PICTURE, "a"), Input(PICTURE, "b"))), workers=0)
    with pytest.raises(sc.InputError, match=r"MatMul.*\(1, 3, 2, 4\)"):
        model.run({"a": PICTURE, "b": PICTURE})


def test_an_input_beyond_the_devices_binding_names_the_limit(pictures):
    with pytest.raises(sc.InputError, match=r"limit|at most"):
        pictures.run(np.broadcast_to(PICTURE, (2**26, 3, 2, 4)))
