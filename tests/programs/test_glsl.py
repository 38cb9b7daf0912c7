"""WGSL keeps its meaning through the rewrite to GLSL. wgpu runs the same text, unrewritten."""

import os
import random

import numpy as np
import pytest

from shadercache.errors import CompileError
from shadercache.programs.glsl import to_glsl
from shadercache.programs.wgsl import tokens_of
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
        "let input: Ints = i; let float: Ints = j; let gl: Ints = input + float; return gl.wzyx;",
        (I + J)[::-1],
    ),
    "a type follows from the value": (
        "let a = i.x; var b = p * 2; const c = 3; b *= c; return vec4i(b) + a;",
        np.trunc(6 * P) - 7,
    ),
    "whole literals divide as integers before they become floats": (
        "let a = 1 / 2 * 8.0; let b: f32 = 7 / 2; return Ints(vec4(a, b, 1 / 2.0 * 8, -7 % 4));",
        [0, 3, 4, -3],
    ),
    "literals have 64 bits until they are used": (
        "return Ints(vec4f(6000000000 / 1000000000, 1e60 / 1e59 + .5, 0x1p3, (1 << 40) >> 38));",
        [6, 10, 8, 4],
    ),
    "a literal takes the type of its neighbour": (
        """let n = u32(j.x);
        return Ints(vec4(((n - 4) / 2) >> 30, (n * 2654435769) >> 28, u32(1 << n), n));""",
        [1, 13, 8, 3],
    ),
    "a vector of literals takes the type of its neighbour": (
        "const k = vec4(1, 2, 3, 4); return Ints(p / k.wzyx * 24) + k;",
        [-14, 6, 21, 178],
    ),
    "a variable starts at zero": (
        """var n: Ints; var given: Operands; var table: array<Ints, 2>;
        for (var k = 0; k < j.x; k++) { n += Ints(2); }
        return n + given.j + table[j.x - 2] + vec4<i32>();""",
        [6] * 4,
    ),
    "dividing by zero gives the dividend": ("return i / (j - 3);", [-7, -1, 1, 3]),
    "and leaves no remainder": ("return i % (j - 3);", [0, 1, 0, 0]),
    "so it does without a sign": ("return Ints(vec4u(abs(i)) / vec4u(j == i));", [7, 7, 8, 3]),
    "a shift counts modulo 32": ("return i << vec4u(abs(j) + 32);", I << abs(J)),
    "a float saturates when it becomes an integer": (
        "return Ints(Ints(p * 1e10).xy / 65536, vec2i(vec4u(p * 1e10).xy >> vec2u(16)));",
        [-32768, 32767, 0, 65535],
    ),
    "abs and dot keep an integer whole": (
        "let big = vec4u(j + 0x10000000); return Ints(abs(big) - big) + dot(i, j + 0x1000000);",
        [7 - 5 * 0x1000000] * 4,
    ),
    "bits are counted and found": (
        "return Ints(countOneBits(i.x), firstLeadingBit(i.z), firstTrailingBit(i.z), "
        "reverseBits(i.w));",
        [30, 2, 3, -(2**30)],
    ),
    "geometry is as in WGSL": (
        "return Ints(vec4(cross(p.xyz, q.xyz) * 4, length(vec2(3, 4) * q.x) + saturate(p.w)));",
        [*(4 * np.cross(P[:3], Q[:3])), 11],
    ),
    "a matrix need not be square": (
        "let m = mat2x3f(p.xyz, q.xyz); return Ints(4 * vec4(m * q.xw, (p.xyz * m).y));",
        [*(4 * (P[:3] * Q[0] + Q[:3] * Q[3])), 4 * P[:3] @ Q[:3]],
    ),
    "a case may have several labels": (
        "switch j.x { case 1, 3: { return i; } case 5, default { return j; } }",
        I,
    ),
    "a loop's body may hide its counter": (
        "var n = 0; for (var k = 0; ; k++) { if k > 2 { break; } let k = 5; n += k; } "
        "return Ints(n);",
        [15] * 4,
    ),
    "comments nest": ("/* a /* b */ return j; // */\n return i;", I),
    "a function may be declared later, and keep private state": (
        "let first = next(); let second = next(); return Ints(first, second, count, LAST);",
        [1, 2, 2, 8],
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

fn next() -> i32 { count++; return count; }
var<private> count: i32;
const LAST = 2 * BEFORE;
const BEFORE = 4;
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
        ("let x: f16 = 1.0;", "the type 'f16' is outside the portable subset"),
        ("let x = 1.0h;", "the type 'f16' is outside"),
        ("let x = frexp(0.5);", "the function 'frexp' is outside"),
        ("var x = 1; let p = &x;", "a pointer, as in '&x', is outside"),
        ("loop { continuing { } }", "'continuing' is outside"),
        ("let x = state + bump();", "uses 'state' beside a call that changes it"),
        ("let x = bump() - bump();", "uses 'state' beside a call that changes it"),
        ("var a = array(1, 2); a[bump()] += 1;", "at an index that changes a variable"),
        # GLSL would accept each of these, and wgpu would not.
        ("let x = state * 0.5;", "i32 and float do not mix"),
        ("let x: f32 = state;", "expected f32, found i32"),
        ("let x = 1; x = 2;", "'x' cannot be assigned to"),
        ("let x = vec3f(vec4f(1));", "cannot be made of vec4<f32>"),
        ("let x: u32 = -1;", "-1 does not fit u32"),
        ("let x = 010;", "'010' is not a number"),
        ("let target = 1;", "'target' is a reserved word"),
        ("} fn f() -> i32 { if state > 0 { return 1; } } fn g() {", "can end without returning"),
        ("first();", "'first' depends on itself"),
    ],
)
def test_what_has_no_safe_rewrite_is_rejected_with_its_line(statement, cause):
    module = "var<private> state = 0; fn bump() -> i32 { state++; return state; }"
    with pytest.raises(CompileError, match=f"line 3: .*{cause}"):
        to_glsl(f"// a comment\nfn first() {{\n{statement}\n}}\n{module}")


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
    assert "marker" in glsl.partition("#line 6\n")[2].splitlines()[8 - 6]


def test_a_slip_of_the_pen_never_gives_another_error_than_a_compile_error():
    rng = random.Random(0)
    bodies = [[token.text for token in tokens_of(body)] for body, _ in CASES.values()]
    words = sorted({word for body in bodies for word in body} - set("()[]{}"))
    rejected = 0
    for _ in range(tries := 100 * int(os.environ.get("EXAMPLES", 5))):
        body = list(rng.choice(bodies))
        body[rng.choice([at for at, word in enumerate(body) if word in words])] = rng.choice(words)
        function = f"fn f(i: Ints, j: Ints, p: vec4f, q: vec4f) -> Ints {{ {' '.join(body)} }}"
        try:
            to_glsl(SHADER.replace("FUNCTIONS", function).replace("CALLS", ""))
        except CompileError:
            rejected += 1
    assert tries / 2 < rejected < tries
