// Float functions that stay right for NaN, infinity and large arguments, which the built-in ones
// need not.
const ZERO: vec4<f32> = vec4<f32>(0.0);
const ONE: vec4<f32> = vec4<f32>(1.0);
const LANE: vec4<i32> = vec4<i32>(0, 1, 2, 3);

// `x != x` is folded to false by some compilers.
fn is_nan(x: vec4<f32>) -> vec4<bool> {
    return (bitcast<vec4<u32>>(x) & vec4<u32>(0x7fffffffu)) > vec4<u32>(0x7f800000u);
}

fn keep_nan(x: vec4<f32>, result: vec4<f32>) -> vec4<f32> {
    return select(result, x, is_nan(x));
}

fn maximum(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
    return keep_nan(a, keep_nan(b, max(a, b)));
}

fn minimum(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
    return keep_nan(a, keep_nan(b, min(a, b)));
}

fn logistic(x: vec4<f32>) -> vec4<f32> {
    return ONE / (ONE + exp(-x));
}

// 1 - erf(x) for x >= 0, within 1.5e-7 (Abramowitz and Stegun, formula 7.1.26).
fn erfc(x: vec4<f32>) -> vec4<f32> {
    let t: vec4<f32> = ONE / (ONE + 0.3275911 * x);
    let high: vec4<f32> = 1.421413741 + t * (-1.453152027 + t * 1.061405429);
    return t * (0.254829592 + t * (-0.284496736 + t * high)) * exp(-x * x);
}

fn total(x: vec4<f32>) -> f32 {
    return (x.x + x.y) + (x.z + x.w);
}
