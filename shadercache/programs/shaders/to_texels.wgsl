// Packs floats into a texture's rows of texels, with one thread for each word of those.
// `order` has the array's channel for each of the texture's, or BLACK or OPAQUE.

// The nearest float16. The built-in function may round either way, and leaves overflow undefined.
fn half_bits(bits: u32) -> u32 {
    let size: u32 = bits & 0x7fffffffu;
    let normal: u32 = min((size - 0x38000000u + 0xfffu + ((size >> 13u) & 1u)) >> 13u, 0x7c00u);
    let tiny: u32 = u32(round(bitcast<f32>(min(size, 0x38800000u)) * 16777216.0));
    let finite: u32 = select(normal, tiny, size < 0x38800000u);
    return select(finite, 0x7e00u, size > 0x7f800000u) | ((bits >> 16u) & 0x8000u);
}

fn encoded(bits: u32) -> u32 {
    if params.component_bytes == 1 {
        // As integers, NaN and the negative numbers come after infinity.
        let level: u32 = select(min(bits, 0x3f800000u), 0u, bits > 0x7f800000u);
        return u32(round(bitcast<f32>(level) * 255.0));
    }
    return select(bits, half_bits(bits), params.component_bytes == 2);
}

fn run(group: i32, lane: i32) {
    let word: i32 = group * LANES + lane;
    let size: vec4<i32> = params.texture_size;
    let count: i32 = divide_by_power(4, params.component_bytes);
    let row: i32 = divide(word * count, params.texture_strides.y);
    if row >= size.y {
        return;
    }
    let first: i32 = word * count - row * params.texture_strides.y;
    var column: i32 = divide(first, size.z);
    var channel: i32 = first - column * size.z;
    var content: u32 = 0u;
    for (var left: i32 = count; left > 0 && column < size.x; left--) {
        let source: i32 = params.order[channel];
        var bits: u32 = select(0u, 0x3f800000u, source == OPAQUE);
        if source > BLACK {
            let strides: vec4<i32> = params.array_strides;
            bits = x[(row * size.x + column) * strides.x + source * strides.z];
        }
        content |= encoded(bits) << u32(8 * params.component_bytes * (count - left));
        channel = select(channel + 1, 0, channel + 1 == size.z);
        column += i32(channel == 0);
    }
    y[word] = content;
}
