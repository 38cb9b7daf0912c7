// The hooks of sliding.wgsl for the maximum and the average. For an average, `weights` holds the
// number of taps that count at each place along the width, then the height, then the depth.
struct Method {
    start: vec4<f32>,
    outside: vec4<f32>,
    average: bool,
}

fn read_method(bias_offset: i32) -> Method {
    return Method(vec4<f32>(params.padding), vec4<f32>(params.padding), params.average != 0);
}

fn combine(method: Method, a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
    return select(maximum(a, b), a + b, method.average);
}

fn accumulate(method: Method, sums: mat4x4<f32>, x: mat4x4<f32>, weight_at: i32) -> mat4x4<f32> {
    return mat4x4<f32>(
        combine(method, sums[0], x[0]),
        combine(method, sums[1], x[1]),
        combine(method, sums[2], x[2]),
        combine(method, sums[3], x[3]),
    );
}

fn finish(method: Method, at: i32, place: vec4<i32>, sum: vec4<f32>) {
    var value: vec4<f32> = sum;
    if method.average {
        let size: vec4<i32> = params.output_size;
        value /= weights[place.x] * weights[size.x + place.y] * weights[size.x + size.y + place.z];
    }
    if params.has_residual != 0 {
        value = combine(method, value, residual[at]);
    }
    y[at] = value;
}
