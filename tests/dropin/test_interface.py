"""Every public name of ONNX Runtime's is here, or its absence is explained."""

import inspect
import queue
from types import ModuleType

import onnxruntime as real
import pytest

import shadercache as sc
import shadercache.onnxruntime as ort
from shadercache.onnxruntime.stand_ins import ignored

CLASSES = ("InferenceSession", "IOBinding", "OrtValue", "RunOptions", "SessionOptions")


def _public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def _is_refusal(member):
    return getattr(member, "__name__", "") == "refuse"


def _positional(function):
    parameters = inspect.signature(function).parameters.values()
    return [x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD and x.name != "self"]


def test_each_name_of_the_module_is_here_or_says_why_not():
    # The real `__init__` leaves its imports and a variable behind.
    names = {name for name in _public(real) if not isinstance(getattr(real, name), ModuleType)}
    for name in sorted(names - _public(ort) - {"import_capi_exception"}):
        with pytest.raises(AttributeError, match=rf"has no '{name}': \S+ \S"):
            getattr(ort, name)
    for name in names & _public(ort):
        assert inspect.isclass(getattr(ort, name)) == inspect.isclass(getattr(real, name)), name


def test_nothing_but_install_is_invented():
    assert set(ort.__all__) - _public(real) == {"install"}


@pytest.mark.parametrize("name", CLASSES)
def test_each_member_takes_the_same_arguments_or_says_why_it_cannot_work(name):
    ours, theirs = getattr(ort, name), getattr(real, name)
    assert _public(ours) == _public(theirs)
    for member in sorted(_public(ours)):
        method, original = getattr(ours, member), getattr(theirs, member)
        if _is_refusal(method):
            with pytest.raises(sc.UnsupportedModelError, match=r"ONNX Runtime's \w+; \S+ \S"):
                method()
        elif method is not ignored and hasattr(original, "__code__"):
            wanted = _positional(original)
            if member == "update_inplace":  # ONNX Runtime has renamed it.
                wanted = ["np_arr"]
            assert _positional(method)[: len(wanted)] == wanted, member


def test_small_questions_have_the_same_answers(path):
    def answers(module):
        session = module.InferenceSession(path)
        return (
            module.has_collective_ops(),
            module.SessionOptions().has_providers(),
            (module.package_name, module.cuda_version, module.version),
            session.get_tuning_results(),
            session._model_path,
            module.InferenceSession(path.read_bytes())._model_path,
        )

    assert answers(ort) == answers(real)


def test_run_async_calls_back_with_the_outputs_or_the_error(path, feed):
    session, calls = ort.InferenceSession(path), queue.Queue()
    session.run_async(["y1"], feed, lambda *call: calls.put(call), "mine")
    (y,), data, error = calls.get(timeout=60)
    assert (y.tolist(), data, error) == ((-feed["x"]).tolist(), "mine", "")
    session.run_async(["z"], feed, lambda *call: calls.put(call), None)
    outputs, _, error = calls.get(timeout=60)
    assert outputs == []
    assert "was asked for ['z']" in error
