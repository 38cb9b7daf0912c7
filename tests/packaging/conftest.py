"""One build, installed in each way that users install it."""

import shutil
import sys

import numpy as np
import pytest
from onnxruntime import InferenceSession

from tests.operators.building import Input, op, typed_model
from tests.packaging.installing import EXTRAS, REQUIREMENTS, ROOT, UV, Installation, call
from tests.tflite.files import Network, floats, litert, options


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packaging")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UV_CACHE_DIR", str(folder / "downloads"))
        yield folder


@pytest.fixture(scope="session")
def repository(scratch):
    """The working tree as it is now, committed."""
    folder = scratch / "repository"
    shutil.copytree(ROOT, folder, symlinks=True, ignore=shutil.ignore_patterns(".*"))
    shutil.copy(ROOT / ".gitignore", folder)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    for command in (["init"], ["add", "--all"], [*author, "commit", "--no-gpg-sign", "-m", "Test"]):
        call("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def distributions(scratch, repository):
    """The source distribution, and the wheel that is built from it."""
    call(*UV, "build", "--python", sys.executable, "--out-dir", scratch / "dist", cwd=repository)
    return {kind: next(scratch.glob(f"dist/*.{kind}")) for kind in ("tar.gz", "whl")}


@pytest.fixture(scope="session")
def from_wheel(scratch, distributions):
    wheel = f"{distributions['whl']}[{','.join(EXTRAS)}]"
    return Installation(scratch / "wheel", wheel, "pyinstaller")


@pytest.fixture(scope="session")
def from_git(scratch, repository):
    """It has no extras."""
    return Installation(scratch / "git", f"git+{repository.as_uri()}")


@pytest.fixture(scope="session")
def lowest(scratch, distributions):
    """A version with no wheel for this Python gives way to the first that has one."""
    resolution = ("--resolution=lowest-direct", "--only-binary=:all:")
    return Installation(scratch / "lowest", *resolution, distributions["whl"], *REQUIREMENTS)


@pytest.fixture(scope="session")
def models(scratch):
    """An ONNX file and a TFLite one, each with its outputs on ones from its own runtime."""
    ones, weights = np.ones((1, 2, 2, 2), np.float32), floats(1, 2, 2, 2)
    scores, classes = op.Mul(Input(ones, "x", ones.shape), weights), [[[0, 1], [1, 1]]]
    # Only the `onnx` package defines this operator, so that gets imported too.
    loss = op.NegativeLogLikelihoodLoss(scores, classes, reduction="none")
    onnx_file = typed_model(loss).SerializeToString()
    network = Network()
    tflite_file = network.finish(network("MUL", network.input(ones), weights, options("Mul")))
    (scratch / "model.onnx").write_bytes(onnx_file)
    (scratch / "model.tflite").write_bytes(tflite_file)
    return {
        scratch / "model.onnx": InferenceSession(onnx_file).run(None, {"x": ones}),
        scratch / "model.tflite": list(litert(tflite_file, network.feed).values()),
    }
