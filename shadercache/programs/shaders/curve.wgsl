// The rarer activations, and the hyperbolic functions.
const OPERANDS: i32 = 1;

fn softplus(x: Vector) -> Vector {
    return max(x, ZERO) + log1p(exp(-abs(x)));
}

fn elu(x: Vector, alpha: f32) -> Vector {
    return select(x, alpha * expm1(x), x < ZERO);
}

// Where x / alpha is too small to trust, the curve is its own tangent.
fn celu(x: Vector, alpha: f32) -> Vector {
    let ratio: Vector = x / alpha;
    return select(x, alpha * expm1(ratio), (x < ZERO) & (abs(ratio) > Vector(1e-7)));
}

// With a negative threshold both sides can hold, and ONNX tests the lower one first.
fn shrink(x: Vector, threshold: Vector, bias: f32) -> Vector {
    return select(select(ZERO, x - bias, x > threshold), x + bias, x < -threshold);
}

// A GPU divides by a reciprocal, and that of a huge number is 0.
fn softsign(x: Vector) -> Vector {
    let bounded: Vector = clamp(x, Vector(-1e30), Vector(1e30));
    return nan_where(is_infinite(x), bounded / (abs(bounded) + 1.0));
}

// Half of exp(|x|), which is finite for a little longer than exp(|x|) is.
fn half_exp(x: Vector) -> Vector {
    return exp(abs(x) - 0.69314718);
}

fn hyperbolic_sine(x: Vector) -> Vector {
    let e: Vector = expm1(abs(x));
    return with_sign_of(x, select(0.5 * (e + e / (e + 1.0)), half_exp(x), abs(x) > Vector(20.0)));
}

// asinh and acosh are log1p(rest), until the square in `rest` would overflow.
fn area(x: Vector, rest: Vector) -> Vector {
    let large: vec4<bool> = x > Vector(1e6);
    return log1p(select(rest, x - 1.0, large)) + select(ZERO, Vector(0.69314718), large);
}

fn apply(operation: Operation, a: Vector, b: Vector, c: Vector, valid: i32) -> Vector {
    let alpha: f32 = operation.alpha;
    let beta: f32 = operation.beta;
    let size: Vector = abs(a);
    let s: Vector = a * a;
    var y: Vector = a;
    switch operation.opcode {
        case Acosh: { y = nan_where(a < ONE, area(a, a - 1.0 + sqrt((a - 1.0) * (a + 1.0)))); }
        case Asinh: { y = with_sign_of(a, area(size, size + s / (1.0 + sqrt(s + 1.0)))); }
        case Atanh: { y = 0.5 * (log1p(a) - log1p(-a)); }
        case Celu: { y = celu(a, alpha); }
        case Cosh: { y = half_exp(a) + 0.25 / half_exp(a); }
        case Elu: { y = elu(a, alpha); }
        case Expm1: { y = expm1(a); }
        case GeluByTanh: { y = a * logistic(a * (1.5957691 + 0.07135482 * s)); }
        case Log1p: { y = log1p(a); }
        case Mish: { y = a * hyperbolic_tangent(softplus(a)); }
        case Selu: { y = beta * elu(a, alpha); }
        case Shrink: { y = shrink(a, Vector(alpha), beta); }
        case Sinh: { y = hyperbolic_sine(a); }
        case Softplus: { y = softplus(a); }
        case Softsign: { y = softsign(a); }
        case ThresholdedRelu: { y = select(ZERO, a, a > Vector(alpha)); }
        default: {}
    }
    // These two give 0 unless a comparison holds, and none holds for a NaN.
    let compares: bool = operation.opcode == Shrink || operation.opcode == ThresholdedRelu;
    return select(y, select(a, ZERO, compares), is_nan(a));
}
