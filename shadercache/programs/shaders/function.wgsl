// Float functions of one or two arguments.
const OPERANDS: i32 = 2;
alias Vector = vec4<f32>;

struct Operation {
    opcode: i32,
    alpha: f32,
    beta: f32,
}

fn read_operation() -> Operation {
    return Operation(params.opcode, params.alpha, params.beta);
}

fn with_sign_of(x: Vector, magnitude: Vector) -> Vector {
    let sign_bit: vec4<u32> = bitcast<vec4<u32>>(x) & vec4<u32>(0x80000000u);
    return bitcast<Vector>(bitcast<vec4<u32>>(magnitude) | sign_bit);
}

// WGSL has no literal for these, and rejects a constant expression that gives one.
fn from_bits(bits: u32) -> Vector {
    return bitcast<Vector>(vec4<u32>(bits));
}

// Near zero the series keeps the relative error small, where the closed form cancels.
fn erf(x: Vector) -> Vector {
    let s: Vector = x * x;
    let series: Vector = x * (1.128379167 + s * (-0.376126389 + s * (0.112837917 - s * 0.0268662)));
    return select(with_sign_of(x, ONE - erfc(abs(x))), series, s < Vector(0.04));
}

// The built-in `pow` is undefined for a negative base, and for 0 to the power of 0.
fn power(a: Vector, b: Vector) -> Vector {
    let size: Vector = abs(a);
    let infinity: Vector = from_bits(0x7f800000u);
    let at_the_ends: Vector = select(ZERO, infinity, (size == ZERO) & (b < ZERO) | (size != ZERO) & (b > ZERO));
    var y: Vector = select(exp2(b * log2(size)), at_the_ends, (size == ZERO) | (size == infinity));
    y = select(y, ONE, size == ONE);
    let whole: vec4<bool> = floor(b) == b;
    y = select(y, with_sign_of(a, y), whole & (floor(0.5 * b) != 0.5 * b));
    y = select(y, from_bits(0x7fc00000u), (a < ZERO) & (size != infinity) & !whole);
    y = select(y, a * a, b == Vector(2.0));
    return select(keep_nan(a, keep_nan(b, y)), ONE, (b == ZERO) & !is_nan(b) | (a == ONE) & !is_nan(a));
}

fn apply(operation: Operation, a: Vector, b: Vector, c: Vector, valid: i32) -> Vector {
    var y: Vector = a;
    switch operation.opcode {
        case Erf: { y = keep_nan(a, erf(a)); }
        case Exp: { y = keep_nan(a, exp(a)); }
        case Pow: { y = power(a, b); }
        case Sqrt: { y = sqrt(a); }
        default: {}
    }
    return y;
}
