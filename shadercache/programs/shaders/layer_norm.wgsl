// The hooks of rows.wgsl for layer normalisation. A summary is (count, mean, squared deviations).
// The mean comes first, because a sum of squares would cancel for data far from zero.
alias Partial = vec4<f32>;
const NOTHING: Partial = ZERO;

fn load(at: vec4<i32>) -> vec4<f32> {
    var value: vec4<f32> = x[at.y];
    if MAY_ADD != 0 && params.has_addend != 0 {
        value += addend[at.w];
    }
    return value;
}

// Of every `step`th quad of a chunk, from the `first`.
fn summarise(at: vec4<i32>, width: i32, first: i32, step: i32) -> Partial {
    // Summing from one of the elements makes the mean of a constant row exact. A small epsilon
    // would magnify its rounding.
    let pivot: f32 = load(select(vec4<i32>(0), at, width > 0)).x;
    var sum: vec4<f32> = ZERO;
    var count: f32 = 0.0;
    for (var quad: i32 = first; 4 * quad < width; quad += step) {
        sum += select(ZERO, load(at + quad) - pivot, 4 * quad + LANE < vec4<i32>(width));
        count += f32(min(4, width - 4 * quad));
    }
    let mean: f32 = select(pivot + total(sum) / count, 0.0, params.uncentred != 0 || count == 0.0);
    var squares: vec4<f32> = ZERO;
    for (var quad: i32 = first; 4 * quad < width; quad += step) {
        let deviation: vec4<f32> = load(at + quad) - mean;
        squares += select(ZERO, deviation * deviation, 4 * quad + LANE < vec4<i32>(width));
    }
    return vec4<f32>(count, mean, total(squares), 0.0);
}

fn merge(a: Partial, b: Partial) -> Partial {
    let count: f32 = a.x + b.x;
    let gap: f32 = b.y - a.y;
    // A GPU's n / n need not be 1, and a constant row must keep its exact mean.
    let share: f32 = select(b.x / count, 1.0, a.x == 0.0);
    return vec4<f32>(count, a.y + gap * share, a.z + b.z + gap * (gap * (a.x * share)), 0.0);
}

// The mean and the deviation.
fn finish(summary: Partial) -> vec2<f32> {
    return vec2<f32>(summary.y, sqrt(summary.z / summary.x + params.epsilon));
}

fn rewrite(at: vec4<i32>, whole: vec2<f32>) {
    var value: vec4<f32> = load(at);
    if MAY_ADD != 0 && params.keeps_sums != 0 {
        sums[at.x] = value;
    }
    value = (value - whole.x) / whole.y;
    if params.has_scale != 0 {
        value *= scale[at.z];
    }
    if params.has_bias != 0 {
        value += bias[at.z];
    }
    y[at.x] = value;
}
