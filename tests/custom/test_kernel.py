"""Users' kernels, called as users call them. NumPy gives the answers."""

import dataclasses
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import shadercache as sc

SCALE = sc.Kernel(
    "fn run(i: i32) { y[i] += params.factor * x[i] + OFFSET; }",
    name="scale",
    reads={"x": "f32"},
    writes={"y": "f32"},
    scalars={"factor": "f32"},
    constants={"OFFSET": 0.5},
)
X = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture(scope="module")
def load(backend):
    return lambda kernel: kernel.load(backend=backend, workers=0)


@pytest.fixture(scope="module")
def scale(load):
    return load(SCALE)


@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (65,), (3, 5, 7), (2100, 2048)])
def test_a_shape_makes_a_new_array_of_zeros_and_a_thread_for_each_element(scale, shape):
    x = np.random.default_rng(0).integers(-99, 99, shape).astype(np.float32)
    np.testing.assert_array_equal(scale(x=x, y=shape, factor=2)["y"], 2 * x + 0.5, strict=False)


def test_any_layout_and_any_real_type_is_read(scale):
    for x in (X.T, X[::-1, ::2], X.astype(">f8"), X.astype(np.uint8), X.tolist()):
        result = scale(x=x, y=np.shape(x), factor=1.0)["y"]
        np.testing.assert_array_equal(result, np.float32(x) + 0.5, strict=True)


def test_a_given_array_is_updated_in_place_by_the_threads_asked_for(scale):
    whole = np.ones((3, 8), np.float32)
    y = whole[:, ::2]
    assert scale(x=X, y=y, factor=1, threads=(2, 4))["y"] is y
    np.testing.assert_array_equal(whole[:, ::2], [*(X[:2] + 1.5), np.ones(4)])
    assert (whole[:, 1::2] == 1).all()


def test_another_constant_is_another_program(load, scale):
    other = load(dataclasses.replace(SCALE, constants={"OFFSET": -1e-3}))
    np.testing.assert_array_equal(other(x=X, y=X.shape, factor=1)["y"], X + np.float32(-1e-3))
    assert other.programs[0].key != scale.programs[0].key


def test_shapes_and_strides_arrive_as_parameters(load):
    source = """
    // Reverses the axes, however many there are.
    fn run(i: u32) {
        var rest = i32(i);
        var at = 0;
        for (var axis = 0; axis < params.x_rank; axis++) {
            at += rest % params.x_shape[axis] * params.x_strides[axis];
            rest /= params.x_shape[axis];
        }
        y[i] = x[at] * params.gain;
        facts[0] = params.x_size;
    }"""
    kernel = sc.Kernel(
        source,
        reads={"x": "vec2i"},
        writes={"y": "vec2i", "facts": "i32"},
        scalars={"gain": "vec2i"},
    )
    for shape in [(5,), (2, 3, 4), (2, 1, 3, 1, 2, 2, 1, 2)]:
        x = np.arange(2 * np.prod(shape)).reshape(*shape, 2)
        outputs = load(kernel)(x=x, y=(*shape[::-1], 2), facts=(), gain=(1, -1))
        np.testing.assert_array_equal(outputs["y"], np.moveaxis(x.T, 0, -1) * [1, -1])
        assert outputs["facts"] == np.prod(shape)
    with pytest.raises(sc.InputError, match="last axis must be 2"):
        load(kernel)(x=[1, 2, 3], y=(3, 2), facts=(), gain=(1, 1))


def test_workgroups_share_memory_that_starts_at_zero_and_count_with_atomics(load):
    source = """
    var<workgroup> local: array<atomic<u32>, BINS>;
    fn run(group: i32, lane: i32) {
        let i = group * LANES + lane;
        if i < params.threads { atomicAdd(&local[x[i]], 1); }
        workgroupBarrier();
        if lane < BINS { atomicAdd(&counts[lane], atomicLoad(&local[lane])); }
    }"""
    arrays = {"reads": {"x": "u32"}, "writes": {"counts": "atomic<u32>"}}
    histogram = load(sc.Kernel(source, **arrays, constants={"BINS": 16}, workgroup_size=32))
    x = np.random.default_rng(1).integers(0, 16, 5000, np.uint8)
    counts = histogram(x=x, counts=16, threads=x.size)["counts"]
    np.testing.assert_array_equal(counts, np.bincount(x))
    with pytest.raises(sc.InputError, match="how many `threads`"):
        histogram(x=x, counts=16)


def test_every_variable_starts_at_zero_in_every_workgroup_and_every_turn(load):
    source = """
    struct Pair { a: f32, b: vec2f }
    var<workgroup> tile: array<array<vec2<f32>, 3>, 2 * LANES>;
    var<workgroup> pair: Pair;
    fn run(group: u32, lane: u32) {
        var sum: f32; var unused: array<vec2<f32>, 2>;
        for (var k = 0; k < 3; k++) { var each: f32 /* bare */; each += 2; sum += each; }
        y[group * 4 + lane] = sum + tile[lane + 4][2].y + pair.b.x;
        workgroupBarrier();
        tile[lane + 4][2] = vec2(100);
        pair.b = vec2(1000);
    }"""
    kernel = load(sc.Kernel(source, writes={"y": "f32"}, workgroup_size=4))
    np.testing.assert_array_equal(kernel(y=400)["y"], np.full(400, 6))


def test_a_long_loop_gives_the_right_answer_or_an_error(load):
    source = """fn run(i: i32) {
        var state = 1u;
        for (var k = 0; k < turns[i]; k++) { state = state * 5 + 1; }
        y[i] = state;
    }"""
    kernel = load(sc.Kernel(source, reads={"turns": "i32"}, writes={"y": "u32"}))

    def outcome(turns):
        try:
            return kernel(turns=[3, turns], y=2)["y"][1] == (pow(5, turns + 1, 2**34) - 1) // 4
        except sc.InputError as error:
            return "cut short" if "65,535" in str(error) else False

    assert all(outcome(turns) for turns in (65_532, 65_533, 65_534, 65_535, 65_536, 200_000))
    assert outcome(60_000) != "cut short"
    assert outcome(60_000)


def test_wgsl_beyond_the_subset_runs_on_wgpu_and_is_named_on_moderngl():
    source = """fn double(value: ptr<function, f32>) { *value *= 2.0; }
    fn run(i: i32) { var value = x[i]; double(&value); y[i] = value; }"""
    kernel = sc.Kernel(source, name="pointers", reads={"x": "f32"}, writes={"y": "f32"})
    doubled = kernel.load(backend="wgpu", workers=0)(x=X, y=X.shape)["y"]
    np.testing.assert_array_equal(doubled, 2 * X)
    with pytest.raises(sc.CompileError, match=r"'pointers', line 1: the type 'ptr' is outside"):
        kernel.load(backend="moderngl", workers=0)


@pytest.mark.parametrize("mistake", ["y[i] = missing;", "y[i] = i;", "y[i] = 1.0 2.0;"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_compile_error_points_to_the_users_own_line(load, mistake, newline):
    lines = ["\N{BYTE ORDER MARK}// one", "fn run(i: i32) { /* two", "three */", mistake, "}"]
    with pytest.raises(sc.CompileError, match=r"line 4:|\n4 │") as caught:
        load(sc.Kernel(newline.join(lines), writes={"y": "f32"}))
    assert mistake in str(caught.value)
    assert "sc_" not in str(caught.value), "generated text would bury the user's line"


def test_loading_a_kernel_as_a_model_says_what_to_call(backend):
    with pytest.raises(sc.ModelError, match="its own `load` method"):
        sc.load(sc.Kernel("fn run(i: i32) {}", writes={"y": "f32"}), backend=backend, workers=0)


def test_calls_from_several_threads_keep_their_own_arguments(scale):
    def is_right(factor):
        return np.array_equal(scale(x=X, y=X.shape, factor=factor)["y"], factor * X + 0.5)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(60)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": 1}, r"takes \['y', 'x', 'factor'\], but was given"),
        ({"x": X * 1j}, "'x' has type complex64, but kernel 'scale' takes float32"),
        ({"factor": [1, 2]}, r"'factor' has shape \(2,\)"),
        ({"factor": "2"}, "'factor' has type"),
        ({"y": [0.0] * 12}, "takes an array or a shape"),
        ({"y": (3, -4)}, "takes an array or a shape"),
        ({"y": np.zeros(12)}, "'y' has type float64, but kernel 'scale' writes float32"),
        ({"y": np.broadcast_to(X, X.shape)}, "read-only"),
        ({"y": X.copy(), "on_device": True}, "cannot stay on the device"),
        ({"y": (1,) * 9}, "9 axes"),
        ({"y": (2**20, 2**20)}, "limit for one binding"),
        ({"y": (2**40, 2**40)}, "limit for one binding"),
        ({"threads": 2**31}, "past the limit"),
        ({"threads": 2.5}, "threads must be a number or a shape"),
        ({"on_device": ["x"]}, r"on_device names \['x'\]"),
    ],
)
def test_a_wrong_argument_is_named(scale, change, message):
    with pytest.raises(sc.InputError, match=message):
        scale(**{"x": X, "y": X.shape, "factor": 1} | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "a\nfn f() {}"}, "cannot be a name"),
        ({"reads": {"x: array<f32>; //": "f32"}}, "cannot be a name"),
        ({"reads": {"x\n": "f32"}}, "cannot be a name"),
        ({"reads": {"x": "f32>; //"}}, "cannot have the type"),
        ({"reads": {"x": "vec3<f32>"}}, "cannot have the type"),
        ({"reads": {"filter": "f32"}}, "WGSL reserves"),
        ({"reads": {"y": "f32"}}, "declared twice"),
        ({"scalars": {"x_size": "i32"}}, "uses the name 'x_size' itself"),
        ({"scalars": {"threads": "i32"}}, "uses the name 'threads' itself"),
        ({"constants": {"N": "1; fn f() {}"}}, "must be a bool"),
        ({"constants": {"N": float("nan")}}, "must be a bool"),
        ({"constants": {"N": 2**31}}, "must be a bool"),
        ({"writes": {}}, "at least one array"),
        ({"workgroup_size": 0}, "workgroup_size"),
    ],
)
def test_a_wrong_declaration_never_reaches_a_shader(change, message):
    with pytest.raises(ValueError, match=message):
        dataclasses.replace(SCALE, **change)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("y[i] = 1.0;", "does not define `fn run"),
        ("\nfn run(row: i32, column: i32) {}", "line 2: expected `fn run"),
        ("\nfn run(i: i32) {\nif true {\n}", "line 2: this '{' is never closed"),
        ("fn run(i: i32) {}\n/* the end", "line 2: this comment is never closed"),
        ("fn run(i: i32) {}\nconst A = 1", "line 2: this declaration never ends"),
        ("@group(0) @binding(7) var<storage> z: u32;\nfn run(i: i32) {}", "'@group' is generated"),
        ("fn run(i: i32) { let n = arrayLength(&y); }", "use `params.NAME_size`"),
        ("fn main() {}\nfn run(i: i32) {}", "line 1: shadercache uses the name 'main'"),
    ],
)
def test_a_source_that_cannot_fit_the_generated_text_is_refused_at_once(source, message):
    with pytest.raises(sc.CompileError, match=message):
        sc.Kernel(source, writes={"y": "f32"})


def test_the_manuals_code_runs(backend, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_BACKEND", backend)
    manual = (Path(__file__).parents[2] / "docs" / "custom-kernels.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert names["state"].device.backend == backend


def test_workgroup_atomics_start_at_zero_inside_structs_and_behind_aliases(load):
    source = """
    alias Bin = atomic<u32>;
    struct Tally { total: Bin, bins: array<Bin, 1 << 1>, rest: array<Part, (8 >> 2)>, }
    struct Part { sum: atomic<i32>, weights: array<vec2<f32>, 2> }
    var<workgroup> tally: Tally;
    fn run(group: i32, lane: i32) {
        atomicAdd(&tally.total, 100u);
        atomicAdd(&tally.bins[lane % 2], 10u);
        atomicAdd(&tally.rest[1].sum, 1);
        let weight = tally.rest[1].weights[1].y;
        workgroupBarrier();
        let counted = atomicLoad(&tally.total) + atomicLoad(&tally.bins[1]);
        y[group * LANES + lane] = f32(counted) + f32(atomicLoad(&tally.rest[1].sum)) + weight;
        tally.rest[1].weights[1] = vec2(0.5);
    }"""
    kernel = load(sc.Kernel(source, writes={"y": "f32"}, workgroup_size=4))
    np.testing.assert_array_equal(kernel(y=400)["y"], np.full(400, 424))


def test_constants_may_be_worked_out_and_literals_take_the_type_of_their_use(load):
    source = """
    const SIGN = select(1.0, -1.0, FLIP);
    const GAIN = SIGN * (5.5f % 2.0f);
    const TAPS: array<array<f32, 2>, 2> = array(array(1, 2), array(3, 4));
    const MOST = 9;
    fn run(i: u32) {
        y[i] = GAIN * TAPS[i / 2][i % min(MOST, 2)] * max(1, 2) + abs(-30) + clamp(MOST, 0, 1);
    }"""
    kernel = load(sc.Kernel(source, writes={"y": "f32"}, constants={"FLIP": np.True_}))
    assert kernel(y=4)["y"].tolist() == [28, 25, 22, 19]


def test_half_precision_is_refused_when_it_is_declared():
    with pytest.raises(sc.CompileError, match="line 1: neither backend has 'f16'"):
        sc.Kernel("enable f16; fn run(i: i32) { y[i] = 1.0; }", writes={"y": "f32"})
