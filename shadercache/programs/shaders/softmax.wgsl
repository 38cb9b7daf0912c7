// The hooks of rows.wgsl for softmax. A summary is (largest, sum of exp(x - largest)).
const LOWEST: f32 = -3.4028234e38;
alias Partial = vec4<f32>;
const NOTHING: Partial = Partial(LOWEST, 0.0, 0.0, 0.0);

// Of every `step`th quad of a chunk, from the `first`.
fn summarise(at: vec4<i32>, width: i32, first: i32, step: i32) -> Partial {
    // Starting finite keeps a chunk of nothing but -infinity from turning its row into NaN.
    var largest: vec4<f32> = vec4<f32>(LOWEST);
    for (var quad: i32 = first; 4 * quad < width; quad += step) {
        largest = select(largest, max(largest, x[at.y + quad]), 4 * quad + LANE < vec4<i32>(width));
    }
    let peak: f32 = max(max(largest.x, largest.y), max(largest.z, largest.w));
    var sum: vec4<f32> = ZERO;
    for (var quad: i32 = first; 4 * quad < width; quad += step) {
        let shifted: vec4<f32> = x[at.y + quad] - peak;
        sum += select(ZERO, keep_nan(shifted, exp(shifted)), 4 * quad + LANE < vec4<i32>(width));
    }
    return vec4<f32>(peak, total(sum), 0.0, 0.0);
}

fn merge(a: Partial, b: Partial) -> Partial {
    let peak: f32 = max(a.x, b.x);
    return vec4<f32>(peak, a.y * exp(a.x - peak) + b.y * exp(b.x - peak), 0.0, 0.0);
}

fn rewrite(at: vec4<i32>, summary: Partial) {
    let shifted: vec4<f32> = x[at.y] - summary.x;
    let logarithm: vec4<f32> = keep_nan(summary.yyyy, shifted - log(summary.y));
    y[at.x] = select(exp(shifted) / summary.y, logarithm, params.logarithm != 0);
}
