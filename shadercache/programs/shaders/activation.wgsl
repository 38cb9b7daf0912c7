// What a kernel can apply to its result before it stores it. Mesa 22 evaluates every case of a
// switch, so only common activations belong here; the others are in function.wgsl.
fn normal_cdf(x: vec4<f32>) -> vec4<f32> {
    let tail: vec4<f32> = 0.5 * erfc(abs(x) * 0.70710678);
    return select(ONE - tail, tail, x < ZERO);
}

fn activate(x: vec4<f32>, activation: i32, alpha: f32, beta: f32) -> vec4<f32> {
    var y: vec4<f32> = x;
    // `min`, `max` and `clamp` may drop a NaN, so the result takes any that this has.
    var operand: vec4<f32> = x;
    switch activation {
        case Relu: { y = max(x, ZERO); }
        case LeakyRelu: { y = select(x, alpha * x, x < ZERO); }
        case Clip: {
            y = min(max(x, vec4<f32>(alpha)), vec4<f32>(beta));
            operand = keep_nan(vec4<f32>(alpha), keep_nan(vec4<f32>(beta), x));
        }
        case HardSigmoid: { operand = alpha * x + beta; y = clamp(operand, ZERO, ONE); }
        case HardSwish: { y = x * clamp(alpha * x + beta, ZERO, ONE); }
        case Sigmoid: { y = logistic(x); }
        // A compiler may scale alpha first, and a huge one then overflows before it meets a zero.
        case Swish: { y = select(x * logistic(alpha * x), x, x == ZERO); }
        case Gelu: { y = x * normal_cdf(x); }
        default: {}
    }
    return keep_nan(operand, y);
}
