// Elementary functions that keep their relative accuracy near zero, and their limits at the ends.
alias Vector = vec4<f32>;

// WGSL has no literal for these two, and rejects a constant expression that gives one.
fn from_bits(bits: u32) -> Vector {
    return bitcast<Vector>(vec4<u32>(bits));
}

fn infinity() -> Vector {
    return from_bits(0x7f800000u);
}

fn nan_where(condition: vec4<bool>, otherwise: Vector) -> Vector {
    return select(otherwise, from_bits(0x7fc00000u), condition);
}

fn is_infinite(x: Vector) -> vec4<bool> {
    return bitcast<vec4<u32>>(abs(x)) == vec4<u32>(0x7f800000u);
}

fn with_sign_of(x: Vector, magnitude: Vector) -> Vector {
    let sign_bit: vec4<u32> = bitcast<vec4<u32>>(x) & vec4<u32>(0x80000000u);
    return bitcast<Vector>(bitcast<vec4<u32>>(abs(magnitude)) | sign_bit);
}

// log(x), given x - 1 as well: near 1, that is the more exact of the two.
fn log_beside(x: Vector, less_one: Vector) -> Vector {
    let t: Vector = less_one / (less_one + 2.0);
    let s: Vector = t * t;
    let series: Vector = t * (2.0 + s * (0.66666667 + s * (0.4 + s * (0.28571429 + s * 0.2222222))));
    var y: Vector = select(log(x), series, abs(less_one) < Vector(0.3));
    y = select(select(y, x, is_infinite(x)), -infinity(), x == ZERO);
    return nan_where((x < ZERO) | is_nan(x), y);
}

fn logarithm(x: Vector) -> Vector {
    return log_beside(x, x - 1.0);
}

fn log1p(x: Vector) -> Vector {
    return log_beside(x + 1.0, x);
}

fn expm1(x: Vector) -> Vector {
    let high: Vector = 0.041666667 + x * (0.008333333 + x * 0.001388889);
    let series: Vector = x * (1.0 + x * (0.5 + x * (0.16666667 + x * high)));
    return select(exp(x) - 1.0, series, abs(x) < Vector(0.25));
}

fn hyperbolic_tangent(x: Vector) -> Vector {
    let e: Vector = expm1(-2.0 * abs(x));
    return with_sign_of(x, e / (e + 2.0));
}
