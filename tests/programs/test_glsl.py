"""WGSL keeps its meaning through the rewrite to GLSL. wgpu runs the same text, unrewritten."""

import numpy as np
import pytest

from shadercache.errors import CompileError
from shadercache.programs.glsl import to_glsl
from tests.programs.dispatching import dispatch

# These arrive at run time, so that no compiler can work the answers out in its own way.
I = np.int32([-7, 7, -8, 3])  # noqa: E741
J = np.int32([3, -3, -5, 3])
P = np.float32([-2.5, 0.5, 1.5, 7.25])
Q = np.float32([2.0, 0.5, -4.0, -2.0])

# Each is the body of a function of `i`, `j`, `p` and `q`, and what WGSL says that it returns.
CASES = {
    "a remainder has the sign of the dividend": ("return i % j;", np.fmod(I, J)),
    "so has a compound remainder": ("var y: Ints = i; y %= j; return y;", np.fmod(I, J)),
    "so has a float remainder": ("return bitcast<Ints>(p % q);", np.fmod(P, Q).view("i4")),
    "division truncates": ("return i / j;", [-2, -2, 1, 1]),
    "equality is by lane": ("return Ints(i == j) + 2 * Ints(p != q);", (I == J) + 2 * (P != Q)),
    "order is by lane": (
        "return Ints(i < j) + 2 * Ints(i <= j) + 4 * Ints(p > q) + 8 * Ints(p >= q);",
        (I < J) + 2 * (I <= J) + 4 * (P > Q) + 8 * (P >= Q),
    ),
    "logic is by lane": ("return Ints(((i < j) & !(p < q)) | (i == j));", [0, 0, 1, 1]),
    "unsigned order holds above 31 bits": (
        "return Ints(bitcast<vec4<u32>>(i) > vec4<u32>(0x7fffffffu));",
        I < 0,
    ),
    "select takes the false value first": ("return select(i, j, p < q);", np.where(P < Q, J, I)),
    "select takes one condition for all lanes": ("return select(i, j, p.x < q.x);", J),
    "select does not mix in the other value": (
        "return Ints(select(q, sqrt(q), q > vec4<f32>(0.0)));",
        [1, 0, -4, -2],
    ),
    "round goes to the even neighbour": ("return Ints(round(p));", [-2, 0, 2, 7]),
    "a signed shift keeps the sign": ("return i >> vec4<u32>(1u);", I >> 1),
    "an unsigned shift does not": (
        "return Ints(bitcast<vec4<u32>>(i) >> vec4<u32>(28u));",
        [15, 0, 15, 0],
    ),
    "a bitcast keeps the bits": (
        "return bitcast<Ints>(bitcast<vec4<f32>>(bitcast<Ints>(p)));",
        P.view("i4"),
    ),
    "subtraction goes from the left": ("return i - j - i * j / j;", -J),
    "two minuses are not a decrement": ("return i - -j;", I + J),
    "a compound assignment takes all that follows": (
        "var y: Ints = i; y *= j + 1; return y;",
        I * (J + 1),
    ),
    "a suffix makes a float of a whole number": ("return Ints(p * (1f / 2f) * 8f);", 4 * P),
    "and or stop at the first answer": (
        "let a: bool = i.x > 0 && touch(); let b: bool = i.x < 0 || touch(); return y[0];",
        [0, 0, 0, 0],
    ),
    "a case does not fall through": (
        "var n: i32 = 0; switch j.x { case 3: { n += 1; } default: { n += 10; } } return Ints(n);",
        [1, 1, 1, 1],
    ),
    "break in a case leaves only the switch": (
        """var n: i32 = 0;
        for (var k: i32 = 0; k < 6; k++) {
            switch k { case 1: { continue; } case 2: { break; } default: {} }
            n += k;
        }
        return Ints(n);""",
        [14] * 4,
    ),
    "loops and branches nest": (
        """var n: i32 = 0;
        loop { if n > 20 { break; } else if n < j.x { n += 1; } else { n += 10; } }
        while n % 5 != 0 { n--; }
        return Ints(n);""",
        [20] * 4,
    ),
    "an inner name is defined from the outer one": (
        "{ let i: Ints = i + j; return i; }",
        I + J,
    ),
    "an array of arrays keeps its two lengths apart": (
        """let table: array<array<i32, 3>, 2> = array<array<i32, 3>, 2>(
            array<i32, 3>(1, 2, 3), array<i32, 3>(4, 5, 6));
        return Ints(table[j.x - 2][j.x - 1], table[0][j.x - 1], table[1][0], table[0][1]);""",
        [6, 3, 4, 2],
    ),
    "a matrix is built from columns": (
        "return Ints(mat4x4<f32>(p, q, p, p) * vec4<f32>(0.0, 4.0, 0.0, 0.0));",
        4 * Q,
    ),
    "words that GLSL reserves are names like any other": (
        "let input: Ints = i; let float: Ints = j; let bar: Ints = input + float; return bar.wzyx;",
        (I + J)[::-1],
    ),
}

SHADER = """
alias Ints = vec4<i32>;
struct Operands { i: Ints, j: Ints, p: vec4<f32>, q: vec4<f32> }
@group(0) @binding(0) var<storage, read> given: Operands;
@group(0) @binding(1) var<storage, read_write> y: array<Ints>;

fn touch() -> bool { y[0] = Ints(1); return true; }
FUNCTIONS
@compute @workgroup_size(1)
fn main() { if given.i.x != 0 { y[0] = Ints(0); CALLS } }
"""


@pytest.fixture(scope="module")
def answers(backend):
    """One shader holds every case, so the driver compiles once."""
    functions, calls = "", ""
    for number, (body, _) in enumerate(CASES.values(), 1):
        parameters = "i: Ints, j: Ints, p: vec4<f32>, q: vec4<f32>"
        functions += f"fn case{number}({parameters}) -> Ints {{ {body} }}\n"
        calls += f"y[{number}] = case{number}(given.i, given.j, given.p, given.q);\n"
    wgsl = SHADER.replace("FUNCTIONS", functions).replace("CALLS", calls)
    words = dispatch(backend, wgsl, b"".join(map(bytes, (I, J, P, Q))), 4 * (len(CASES) + 1))
    return dict(zip(CASES, words.view(np.int32).reshape(-1, 4)[1:], strict=True))


@pytest.mark.parametrize("case", CASES)
def test_both_drivers_compute_what_wgsl_defines(answers, case):
    np.testing.assert_array_equal(answers[case], CASES[case][1])


def test_lanes_see_each_others_writes_after_a_barrier(backend):
    wgsl = """
    struct Params { factor: u32 }
    @group(0) @binding(0) var<storage, read> params: Params;
    @group(0) @binding(1) var<storage, read_write> y: array<u32>;
    var<workgroup> board: array<u32, 64>;
    @compute @workgroup_size(64)
    fn main(@builtin(local_invocation_index) lane: u32) {
        board[lane] = lane * params.factor;
        workgroupBarrier();
        if params.factor != 0u { y[lane] = board[63u - lane]; }
    }
    """
    words = dispatch(backend, wgsl, bytes(np.uint32([3])), 64)
    np.testing.assert_array_equal(words, 3 * np.arange(64)[::-1])


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("let x = 1;", "'x' does not state its type"),
        ("var x: i32;", "without a value"),
        ("let x: vec4<f32> = vec4<f32>();", "constructor without arguments"),
        ("let x: f16 = 1.0;", "the type 'f16'"),
        ("let x: f32 = smoothstep(0.0, 1.0, 0.5);", "'smoothstep' is not portable"),
        ("let x: i32 = later();", "'later' is not portable, or not declared yet"),
        ("let x: i32 = *pointer;", r"'\*'"),
        ("switch 1 { case 1, 2: {} default: {} }", "found ','"),
        ("loop { continuing { } }", "found '{'"),
    ],
)
def test_what_lies_outside_the_subset_is_rejected_with_its_line(statement, cause):
    with pytest.raises(CompileError, match=f"line 3 .*{cause}"):
        to_glsl(f"// a comment\nfn first() {{\n{statement}\n}}\nfn later() -> i32 {{ return 1; }}")


def test_a_shader_that_is_cut_short_anywhere_is_rejected():
    wgsl = "fn f(a: array<i32, 2>) { for (var k: i32 = 0; k < 2; k++) { if a[k] > 0 { return; } } }"
    to_glsl(wgsl)
    for end in range(1, len(wgsl)):
        with pytest.raises(CompileError):
            to_glsl(wgsl[:end])


def test_a_statement_stays_on_its_line():
    glsl = to_glsl(
        "struct Pair {\n a: i32,\n b: i32,\n}\n// why\nfn f() {\n\n let marker: i32 = 1;\n}"
    )
    assert "marker" in glsl.partition("#line 1\n")[2].splitlines()[8 - 1]
