// Loads weights of float16 or bfloat16. A word holds two channels of one column.
fn both_channels(words: vec4<u32>) -> mat2x4<f32> {
    if BFLOAT {
        return mat2x4<f32>(
            bitcast<vec4<f32>>(words << vec4<u32>(16u)),
            bitcast<vec4<f32>>(words & vec4<u32>(0xffff0000u)),
        );
    }
    let a: vec2<f32> = unpack2x16float(words.x);
    let b: vec2<f32> = unpack2x16float(words.y);
    let c: vec2<f32> = unpack2x16float(words.z);
    let d: vec2<f32> = unpack2x16float(words.w);
    return mat2x4<f32>(vec4<f32>(a.x, b.x, c.x, d.x), vec4<f32>(a.y, b.y, c.y, d.y));
}

fn weight_row(factors: Factors, at: i32) -> vec4<f32> {
    let pair: mat2x4<f32> = both_channels(weights[word_at(at)]);
    return select(pair[0], pair[1], (at & 4) != 0);
}

fn weight_block(factors: Factors, at: vec4<i32>) -> mat4x4<f32> {
    let first: mat2x4<f32> = both_channels(weights[word_at(at.x)]);
    let second: mat2x4<f32> = both_channels(weights[word_at(at.x) + 4]);
    return mat4x4<f32>(first[0], first[1], second[0], second[1]);
}

fn weight_blocks(factors: Factors, at: i32) -> Blocks {
    return Blocks(weight_block(factors, vec4<i32>(at)), weight_block(factors, vec4<i32>(at + 16)));
}
