// Samples an image of up to three axes at the places that a grid names, from -1 to 1 on each.
// Vectors are (width, height, depth, unused).
fn padded(pixel: vec4<i32>, size: vec4<i32>) -> vec4<i32> {
    // A mirror lies on the outer pixel's centre if corners are aligned, and otherwise on its edge.
    let edge: i32 = 1 - params.align_corners;
    let period: vec4<i32> = max(2 * (size - 1 + edge), vec4<i32>(1));
    let phase: vec4<i32> = max(pixel, -pixel - edge) % period;
    var y: vec4<i32> = pixel;
    switch params.padding {
        case Zeros: {}
        case Border: { y = clamp(pixel, vec4<i32>(0), size - 1); }
        case Reflection: { y = select(phase, period - edge - phase, phase >= size); }
        default: {}
    }
    return y;
}

fn weights_at(distance: vec4<f32>) -> vec4<f32> {
    let t: vec4<f32> = abs(distance);
    if params.taps.x == 4 {
        let near: vec4<f32> = (1.25 * t - 2.25) * t * t + 1.0;
        return select(-0.75 * (((t - 5.0) * t + 8.0) * t - 4.0), near, t <= ONE);
    }
    return select(ONE, ONE - t, params.taps.x == 2);
}

fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    if way.count <= 0 {
        return;
    }
    let size: vec4<i32> = params.input_size;
    let taps: vec4<i32> = params.taps;
    let sampled: vec4<bool> = LANE < vec4<i32>(params.rank);
    let at: vec4<i32> = way.at.z + select(vec4<i32>(0), LANE * params.grid_stride, sampled);
    let given: vec4<f32> = vec4<f32>(grid[at.x], grid[at.y], grid[at.z], 0.0);
    let aligned: i32 = params.align_corners;
    let scaled: vec4<f32> = ((given + 1.0) * vec4<f32>(size - aligned) - f32(1 - aligned)) * 0.5;
    let point: vec4<f32> = select(ZERO, clamp(scaled, vec4<f32>(-1e9), vec4<f32>(1e9)), sampled);
    let centre: vec4<f32> = select(floor(point), round(point), taps.x == 1);

    var sum: f32 = 0.0;
    for (var tap: vec4<i32> = vec4<i32>(0); tap.w == 0; tap = next_tap(tap, taps)) {
        let shift: vec4<i32> = tap - vec4<i32>(taps == vec4<i32>(4));
        let pixel: vec4<i32> = padded(vec4<i32>(centre) + shift, size);
        let weights: vec4<f32> = weights_at(point - centre - vec4<f32>(shift));
        if all(within(pixel, size)) {
            sum += weights.x * weights.y * weights.z * x[way.at.y + offset_of(pixel, params.x_strides)];
        }
    }
    y[way.at.x] = select(sum, total(given), any(is_nan(given)));
}
