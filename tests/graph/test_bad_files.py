"""A file that is not a model gets an error that says what it is."""

import gzip
import io
import pickle
import zipfile

import numpy as np
import onnx
import pytest
from safetensors.numpy import save as safetensors

import shadercache as sc
from tests.operators.building import Input, op, typed_model

WEIGHTS = np.arange(12, dtype=np.float32).reshape(3, 4)
MODEL = typed_model(op.MatMul(Input(WEIGHTS.T), WEIGHTS)).SerializeToString()


def checkpoint():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"weight": [1.0]}, protocol=2))
    return content.getvalue()


LOOKALIKES = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    "HTML page": b"\xef\xbb\xbf\r\n\r\n<!DOCTYPE html><html><title>Sign in</title></html>",
    "PyTorch checkpoint or another zip": checkpoint(),
    "PyTorch checkpoint or another pickle": pickle.dumps({"weight": [1.0]}, protocol=2),
    "safetensors": safetensors({"weight": WEIGHTS}),
    "gzip": gzip.compress(MODEL, mtime=0),
    "JSON": b'{"error": "Invalid username or password."}',
    "onnxtxt": onnx.printer.to_text(onnx.load_from_string(MODEL)).encode(),
    "ONNX as text": b"# A comment\nnet (float[N] x) => (float[N] y) { y = Relu(x) }",
    "textproto": str(onnx.load_from_string(MODEL)).encode(),
    "ONNX as JSON": onnx.serialization.registry.get("json").serialize_proto(
        onnx.load_from_string(MODEL)
    ),
    "OpenVINO": b'<?xml version="1.0"?>\n<net name="model" version="11">',
    "XML": b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>',
    "truncated": MODEL[: len(MODEL) // 2],
    "starts with b'Entry not found'": b"Entry not found",
}


@pytest.mark.parametrize("looks", LOOKALIKES)
def test_the_error_names_the_file_and_what_it_looks_like(looks, tmp_path):
    path = tmp_path / "download.onnx"
    path.write_bytes(LOOKALIKES[looks])
    with pytest.raises(sc.ModelError, match=f"download.onnx.*{looks}"):
        sc.load(path, workers=0)


@pytest.mark.parametrize(
    ("name", "cause"), [("absent.onnx", "No such file"), ("", "Is a directory")]
)
def test_a_path_that_cannot_be_read_is_a_model_error(tmp_path, name, cause):
    with pytest.raises(sc.ModelError, match=cause):
        sc.load(tmp_path / name, workers=0)


def test_something_other_than_a_model_is_named_by_its_type():
    with pytest.raises(sc.ModelError, match="not dict"):
        sc.load({"weight": WEIGHTS}, workers=0)


def test_a_model_that_is_cut_short_anywhere_is_refused():
    for end in range(len(MODEL)):
        with pytest.raises(sc.ModelError):
            sc.load(MODEL[:end], workers=0)


def test_a_name_that_is_not_utf8_is_a_model_error():
    with pytest.raises(sc.ModelError, match="UTF-8"):
        sc.load(MODEL.replace(b"y0", b"y\xe4"), workers=0)


def test_a_model_with_a_damaged_byte_either_runs_or_raises_our_own_error():
    x = Input(np.ones((1, 3, 4, 4), np.float32), shape=(1, 3, 4, 4))
    y = op.Conv(x, WEIGHTS.reshape(4, 3, 1, 1), strides=[2, 2], auto_pad="VALID", group=1)
    y = op.Softmax(op.Reshape(op.Transpose(op.LeakyRelu(y, alpha=0.5), perm=[0, 2, 3, 1]), [4, -1]))
    content = typed_model(y).SerializeToString()
    random, refused = np.random.default_rng(0), 0
    for position, byte in enumerate(content):
        damaged = bytearray(content)
        damaged[position] = byte ^ (1 << random.integers(8))
        try:
            with sc.load(bytes(damaged), workers=0) as model:
                model.run(x.array)
        except sc.ShaderCacheError:
            refused += 1
    assert 0 < refused < len(content)
