// The common float functions of one argument.
const OPERANDS: i32 = 1;

// Near zero the series keeps the relative error small, where the closed form cancels.
fn erf(x: Vector) -> Vector {
    let s: Vector = x * x;
    let series: Vector = x * (1.128379167 + s * (-0.376126389 + s * (0.112837917 - s * 0.0268662)));
    return select(with_sign_of(x, ONE - erfc(abs(x))), series, s < Vector(0.04));
}

// To the nearest float16, ties to even. The built-in conversion may round either way.
fn round_to_half(x: Vector) -> Vector {
    let bits: vec4<u32> = bitcast<vec4<u32>>(abs(x));
    let odd: vec4<u32> = (bits >> vec4<u32>(13u)) & vec4<u32>(1u);
    let normal: Vector = bitcast<Vector>((bits + odd + 0xfffu) & vec4<u32>(0xffffe000u));
    let tiny: Vector = round(x * 16777216.0) * 5.9604644775390625e-8;
    let finite: Vector = select(normal, tiny, abs(x) < Vector(6.1035156e-5));
    return with_sign_of(x, select(finite, infinity(), abs(x) >= Vector(65520.0)));
}

fn apply(operation: Operation, a: Vector, b: Vector, c: Vector, valid: i32) -> Vector {
    var y: Vector = a;
    switch operation.opcode {
        case Abs: { y = abs(a); }
        case Ceil: { y = ceil(a); }
        case Erf: { y = erf(a); }
        case Exp: { y = exp(a); }
        case Floor: { y = floor(a); }
        case Log: { y = logarithm(a); }
        case Neg: { y = -a; }
        case Reciprocal: { y = quotient(ONE, a); }
        case Round: { y = round(a); }
        case RoundToHalf: { y = round_to_half(a); }
        case Sign: { y = sign(a); }
        case Sqrt: { y = square_root(a); }
        case Tanh: { y = hyperbolic_tangent(a); }
        default: {}
    }
    return keep_nan(a, y);
}
