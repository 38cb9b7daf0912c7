// The hooks of rows.wgsl for softmax. A summary is (largest, sum of exp(x - largest) over the smaller
// elements, count of the largest). Added to their 1, a small sum would lose what LogSoftmax needs.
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
    var count: vec4<f32> = ZERO;
    for (var quad: i32 = first; 4 * quad < width; quad += step) {
        let shifted: vec4<f32> = x[at.y + quad] - peak;
        let exists: vec4<bool> = 4 * quad + LANE < vec4<i32>(width);
        let smaller: vec4<f32> = select(exp(shifted), ZERO, shifted == ZERO);
        sum += select(ZERO, keep_nan(shifted, smaller), exists);
        count += select(ZERO, ONE, exists & (shifted == ZERO));
    }
    return vec4<f32>(peak, total(sum), total(count), 0.0);
}

// The sum and the count, beside a `peak` that is at least as large as their own.
fn rebased(a: Partial, peak: f32) -> vec2<f32> {
    return select(vec2<f32>((a.y + a.z) * exp(a.x - peak), 0.0), a.yz, a.x == peak);
}

fn merge(a: Partial, b: Partial) -> Partial {
    let peak: f32 = max(a.x, b.x);
    return vec4<f32>(peak, rebased(a, peak) + rebased(b, peak), 0.0);
}

// The largest element, and the whole sum or its logarithm.
fn finish(summary: Partial) -> vec2<f32> {
    // The `max` changes nothing, but keeps a compiler from adding the count to the sum first.
    let logarithm: f32 = log1p(vec4<f32>(summary.y + max(summary.z - 1.0, -1.0))).x;
    return vec2<f32>(summary.x, select(summary.y + summary.z, logarithm, params.logarithm != 0));
}

fn rewrite(at: vec4<i32>, whole: vec2<f32>) {
    let shifted: vec4<f32> = x[at.y] - whole.x;
    y[at.x] = select(exp(shifted) / whole.y, shifted - whole.y, params.logarithm != 0);
}
