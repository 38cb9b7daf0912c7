// Resizes a texture's rows of texels bilinearly, with one thread for each pixel of the result.
// Vectors are (column, row).
fn component(index: i32) -> f32 {
    let byte: u32 = u32(index * params.component_bytes);
    let bits: u32 = x[byte >> 2u] >> (8u * (byte & 3u));
    if params.component_bytes == 1 {
        return f32(bits & 0xffu) / 255.0;
    }
    return select(bitcast<f32>(bits), unpack2x16float(bits).x, params.component_bytes == 2);
}

// With no share of `b`, an infinite `a` stays as it is.
fn between(a: f32, b: f32, share: f32) -> f32 {
    return select(a * (1.0 - share) + b * share, a, share == 0.0);
}

fn run(group: i32, lane: i32) {
    let size: vec2<i32> = params.array_size.xy;
    let pixel: i32 = group * LANES + lane;
    if pixel >= size.x * size.y {
        return;
    }
    let row: i32 = divide(pixel, size.x);
    // The pixel's centre among the texels' centres, as an exact fraction of twice the size.
    let texels: vec2<i32> = params.texture_size.xy;
    let centre: vec2<i32> = max((2 * vec2<i32>(pixel - row * size.x, row) + 1) * texels - size, vec2<i32>(0));
    let low: vec2<i32> = vec2<i32>(divide(centre.x, 2 * size.x), divide(centre.y, 2 * size.y));
    let rest: vec2<i32> = select(centre - 2 * size * low, vec2<i32>(0), low == texels - 1);
    let share: vec2<f32> = vec2<f32>(rest) / vec2<f32>(2 * size);
    let step: vec2<i32> = select(params.texture_strides.xy, vec2<i32>(0), rest == vec2<i32>(0));
    let corner: i32 = low.x * params.texture_strides.x + low.y * params.texture_strides.y;

    for (var left: i32 = params.array_size.z; left > 0; left--) {
        let channel: i32 = params.array_size.z - left;
        let at: i32 = corner + params.order[channel];
        let top: f32 = between(component(at), component(at + step.x), share.x);
        let bottom: f32 = between(component(at + step.y), component(at + step.y + step.x), share.x);
        let value: f32 = (between(top, bottom, share.y) - params.mean[channel]) * params.scale[channel];
        y[pixel * params.array_strides.x + channel * params.array_strides.z] = value;
    }
}
