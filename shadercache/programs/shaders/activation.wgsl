// What a kernel can apply to its result before it stores it. Mesa 22 evaluates every case of a
// switch, so only common activations belong here; the others are in function.wgsl.
fn normal_cdf(x: vec4<f32>) -> vec4<f32> {
    let tail: vec4<f32> = 0.5 * erfc(abs(x) * 0.70710678);
    return select(ONE - tail, tail, x < ZERO);
}

fn activate(x: vec4<f32>, activation: i32, alpha: f32, beta: f32) -> vec4<f32> {
    var y: vec4<f32> = x;
    switch activation {
        case Relu: { y = max(x, ZERO); }
        case LeakyRelu: { y = select(x, alpha * x, x < ZERO); }
        case Clip: { y = min(max(x, vec4<f32>(alpha)), vec4<f32>(beta)); }
        case HardSigmoid: { y = clamp(alpha * x + beta, ZERO, ONE); }
        case HardSwish: { y = x * clamp(alpha * x + beta, ZERO, ONE); }
        case Sigmoid: { y = logistic(x); }
        case Swish: { y = x * logistic(alpha * x); }
        case Gelu: { y = x * normal_cdf(x); }
        default: {}
    }
    return keep_nan(x, y);
}
