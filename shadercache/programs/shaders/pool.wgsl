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

fn read_weight(at: i32) -> vec4<f32> {
    return ONE;
}

fn accumulate(method: Method, sum: vec4<f32>, x: vec4<f32>, weight: vec4<f32>) -> vec4<f32> {
    return select(maximum(sum, x), sum + x, method.average);
}

fn finish(method: Method, at: i32, place: vec4<i32>, sum: vec4<f32>) {
    var value: vec4<f32> = sum;
    if method.average {
        let size: vec4<i32> = params.output_size;
        let area: f32 = weights[place.x] * weights[size.x + place.y];
        value = quotient(value, vec4<f32>(area * weights[size.x + size.y + place.z]));
    }
    if params.has_residual != 0 {
        value = accumulate(method, value, residual[at], ONE);
    }
    y[at] = value;
}
