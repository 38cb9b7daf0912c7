"""Real processes on the real driver: what is timed, and what is refused."""

import numpy as np
import pytest

from bench.harness import Harness
from bench.models import resnet
from bench.models.chain import chain
from bench.models.inputs import imagenet_astronaut
from bench.models.operations import count_operations
from bench.parts.case import BenchmarkCase, require_right
from bench.probes.arithmetic import peak_gflops
from bench.schedule import TrialError

pytestmark = pytest.mark.slow


def trial(runtime, folder):
    model = chain(3)
    return BenchmarkCase(Harness(folder, {}), model, model.shapes * 2, "moderngl").trials(
        [runtime]
    )[runtime]


def test_a_trial_gives_every_figure(tmp_path):
    figures = trial("moderngl", tmp_path)()
    assert len(figures) == 8
    assert min(figures.values()) > 0


def test_a_runtime_that_crashes_fails_with_its_error_message(tmp_path):
    with pytest.raises(TrialError, match="unknown backend 'metal'"):
        trial("metal", tmp_path)()


def test_a_wrong_output_fails_its_trial(tmp_path):
    np.savez(tmp_path / "outputs.npz", y=np.array([0, 1.01]))
    with pytest.raises(TrialError, match="'y' is off by"):
        require_right(tmp_path / "outputs.npz", {"y": np.array([0, 1.0])})


def test_the_bare_shader_does_all_the_arithmetic_that_it_is_credited_with(backend):
    assert peak_gflops(backend) > 0  # it raises unless each result is the closed form's


def test_resnet18_has_its_published_count_of_multiply_adds():
    operations = count_operations(resnet.fetch(), {"pixels": imagenet_astronaut((1, 3, 224, 224))})
    assert operations / 2 == pytest.approx(1.81e9, rel=0.005)
