// Resizes a texture's rows of texels bilinearly, with one thread for each pixel of the result.
// Vectors of two are (column, row).
fn texel(index: i32) -> vec4<f32> {
    let byte: i32 = index * params.component_bytes;
    var words: vec4<u32> = vec4<u32>(0u);
    for (var left: i32 = params.texel_words; left > 0; left--) {
        words = vec4<u32>(x[min((byte >> 2u) + left - 1, params.last_word)], words.xyz);
    }
    // A texel of fewer than four channels may begin within a word.
    let shift: u32 = 8u * u32(byte & 3);
    let low: u32 = (words.x >> shift) | ((words.y << 1u) << (31u - shift));
    let halves: vec4<f32> = vec4<f32>(unpack2x16float(low), unpack2x16float(words.y >> shift));
    let floats: vec4<f32> = select(bitcast<vec4<f32>>(words), halves, params.component_bytes == 2);
    return select(floats, unpack4x8unorm(low), params.component_bytes == 1);
}

// With no share of `b`, an infinite `a` stays as it is.
fn between(a: vec4<f32>, b: vec4<f32>, share: f32) -> vec4<f32> {
    return select(a * (1.0 - share) + b * share, a, share == 0.0);
}

fn run(group: i32, lane: i32) {
    let size: vec2<i32> = params.array_size.xy;
    let pixel: i32 = group * LANES + lane;
    if pixel >= size.x * size.y {
        return;
    }
    let row: i32 = divide(pixel, size.x);
    let place: vec2<i32> = vec2<i32>(pixel - row * size.x, row);
    // The pixel's centre among the texels' centres, as an exact fraction of twice the size.
    let texels: vec2<i32> = params.texture_size.xy;
    let centre: vec2<i32> = max((2 * place + 1) * texels - size, vec2<i32>(0));
    let low: vec2<i32> = vec2<i32>(divide(centre.x, 2 * size.x), divide(centre.y, 2 * size.y));
    let rest: vec2<i32> = select(centre - 2 * size * low, vec2<i32>(0), low == texels - 1);
    let share: vec2<f32> = vec2<f32>(rest) / vec2<f32>(2 * size);
    let strides: vec2<i32> = params.texture_strides.xy;
    let step: vec2<i32> = select(strides, vec2<i32>(0), rest == vec2<i32>(0));

    let at: i32 = low.x * strides.x + low.y * strides.y;
    let top: vec4<f32> = between(texel(at), texel(at + step.x), share.x);
    let bottom: vec4<f32> = between(texel(at + step.y), texel(at + step.y + step.x), share.x);
    let stored: vec4<f32> = between(top, bottom, share.y);
    let rgba: vec4<f32> = select(stored, stored.zyxw, params.is_bgr != 0);
    var colour: vec4<f32> = (rgba - params.mean) * params.scale;

    var to: i32 = pixel * params.array_strides.x;
    for (var left: i32 = params.array_size.z; left > 0; left--) {
        y[to] = colour.x;
        colour = colour.yzwx;
        to += params.array_strides.z;
    }
}
