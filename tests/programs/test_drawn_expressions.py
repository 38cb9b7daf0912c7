"""Drawn expressions give the same bits after the rewrite as wgpu gives for the text itself."""

import os
import random
import re

import numpy as np
import pytest

import shadercache as sc

# Floats are multiples of 1/4 that stay small, so every driver must compute them exactly.
FORMS = {
    "I": """I+I  I-I  I*I  I/(I|a)  I%(I^a)  I/a  I&I  I|I  I^I  ~I  -I  I<<(U+b)  I>>(U+b)  I*3
        7-I  I%5  I/-3  abs(I)  sign(I)  min(I,I)  clamp(I,I,I)  select(I,I,B)  T<i32>(U)  T<i32>(F)
        T<i32>(F*1e9)  T<i32>(B)  bitcast<T<i32>>(U)  countOneBits(I)  firstLeadingBit(I)""",
    "U": """U+U  U-U  U*U  U/(U&b)  U%(U&b)  U^U  ~U  U<<(U+b)  U>>(U+b)  U*2654435769  U-1  abs(U)
        max(U,U)  select(U,U,B)  T<u32>(I)  T<u32>(F)  reverseBits(U)  firstTrailingBit(U)""",
    "F": """F+F  F-F  -F  F*2  1/2+F  F%2  abs(F)  round(F)  floor(F)  trunc(F)  fract(F)  step(F,F)
        saturate(F)  sign(F)  select(F,F,B)  T<f32>(I%64)  T<f32>(B)""",
    "B": "I<I  U>=U  F<=F  I==I  F!=F  B&B  B|B  !B  B==B  T<bool>(I)  select(B,B,B)",
}
LEAVES = {"I": ("a", "(a - 2)"), "U": ("b", "(b >> T<u32>(28))"), "F": ("c",), "B": ("(c > -c)",)}
EXPRESSIONS = 24


def drawn(rng, kind, depth):
    if not depth:
        return rng.choice(LEAVES[kind])
    form = rng.choice(FORMS[kind].split())
    pieces = re.split(r"\b([IUFB])\b", form)
    return f"({''.join(drawn(rng, x, depth - 1) if x in FORMS else x for x in pieces)})"


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 3))))
def test_the_backends_agree(seed):
    rng, width = random.Random(seed), (1, 2, 4)[seed % 3]
    lines = [
        f"y[i * {EXPRESSIONS} + {number}] = T<i32>({drawn(rng, rng.choice('IIUU'), 3)});"
        for number in range(EXPRESSIONS)
    ]
    source = "\n".join(["fn run(i: i32) { let a = p[i]; let b = q[i]; let c = r[i];", *lines, "}"])

    def typed(text):
        return re.sub(r"T<(\w+)>", r"\1" if width == 1 else rf"vec{width}<\1>", text)

    reads = {"p": typed("T<i32>"), "q": typed("T<u32>"), "r": typed("T<f32>")}
    kernel = sc.Kernel(typed(source), reads=reads, writes={"y": typed("T<i32>")})
    lanes, draw = (width,) * (width > 1), np.random.default_rng(seed)
    edges = np.int64([0, 1, -1, 2, 7, -8, 31, 32, 33, 1000003, 2**31 - 1, -(2**31)])
    p, q = draw.choice(edges, (2, 200, *lanes))
    given = {"p": p, "q": q % 2**32, "r": draw.integers(-20, 20, p.shape) / 4}
    direct, rewritten = (
        kernel.load(backend=backend, workers=0)(**given, y=(200, EXPRESSIONS, *lanes), threads=200)
        for backend in ("wgpu", "moderngl")
    )
    for number, line in enumerate(lines):
        np.testing.assert_array_equal(rewritten["y"][:, number], direct["y"][:, number], line)
