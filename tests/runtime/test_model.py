"""A loaded model's life: its results, its threads and its end."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import shadercache as sc
from tests.operators.building import Input, op, typed_model

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)
ROWS = Input(np.int64(0), "rows", ("count",))


def lookup(table=TABLE):
    return typed_model(op.Mul(op.Gather(table, ROWS), 2.0))


@pytest.fixture
def load(backend):
    return lambda model: sc.load(model, backend=backend, workers=0)


def assert_looks_up(model, rows, table=TABLE):
    np.testing.assert_array_equal(model.run(rows)["y0"], 2 * table[rows])


def test_a_model_describes_itself(load, backend):
    model = load(lookup())
    assert [(x.name, x.dtype, x.shape) for x in model.inputs] == [("rows", np.int64, ("count",))]
    assert [(y.name, y.dtype, y.shape) for y in model.outputs] == [("y0", np.float32, None)]
    assert model.device in sc.devices()
    assert model.device.backend == backend
    assert len({program.key for program in model.programs}) == sum(vars(model.stats).values())


def test_a_path_its_text_bytes_and_a_message_are_the_same_model(load, tmp_path):
    path = tmp_path / "a model (1).onnx"
    onnx.save(lookup(), path)
    for source in (path, str(path), path.read_bytes(), lookup()):
        assert_looks_up(load(source), [3, 0])


def test_results_are_the_callers_own(load):
    """That holds for what is computed, and for an input, a constant or a shape passed through."""
    x = Input(TABLE)
    model = typed_model(op.Relu(x), op.Identity(x), op.Identity(TABLE), op.Shape(x))
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.INT64
    loaded, given = load(model), TABLE.copy()
    kept = loaded.run(given)
    for result in loaded.run(given).values():
        result[...] = 99
    loaded.run(given + 1)
    again = loaded.run(given)
    loaded.close()
    for results in (kept, again):
        np.testing.assert_equal(list(results.values()), [TABLE, TABLE, TABLE, TABLE.shape])


def test_threads_get_their_own_answers_from_shared_and_separate_models(load):
    shared = load(lookup())

    def work(seed):
        random = np.random.default_rng(seed)
        with load(lookup(TABLE + seed)) as own:
            for _ in range(20):
                rows = random.integers(4, size=random.integers(1, 200))
                assert_looks_up(shared, rows)
                assert_looks_up(own, rows, TABLE + seed)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))


def test_shapes_may_grow_shrink_and_return(load):
    model = load(lookup())
    for count in (3, 50_000, 0, 3, *range(1, 150), 50_000, 3):
        assert_looks_up(model, np.arange(count) % 4)


def test_a_run_that_fails_leaves_the_model_usable(load):
    model = load(lookup())
    with pytest.raises(sc.InputError):
        model.run([0, 4])
    assert_looks_up(model, [0, 3])


def test_a_closed_model_says_so_and_others_go_on(load):
    other = load(lookup())
    with load(lookup()) as model:
        assert_looks_up(model, [1])
    model.close()
    with pytest.raises(sc.ShaderCacheError, match="is closed"):
        model.run([1])
    assert_looks_up(other, [1])


def test_closing_under_running_threads_ends_them_with_an_error(load):
    model = load(lookup())

    def run_until_closed():
        while True:
            assert_looks_up(model, [2, 1])

    with ThreadPoolExecutor(2) as threads:
        runners = [threads.submit(run_until_closed) for _ in range(2)]
        assert_looks_up(model, [0])
        model.close()
    assert all("is closed" in str(runner.exception()) for runner in runners)
