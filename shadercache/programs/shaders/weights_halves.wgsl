// Loads weights of float16 or bfloat16. A word holds two channels of one column. Float16 is stored
// times a power of two that leaves no subnormal, which a driver might flush, and `unit` undoes that.
alias Panel = f32;
alias Factors = f32;

fn panel_of(at: i32) -> Panel {
    return params.unit * UNPACKED_UNIT;
}

fn starts_block(panel: Panel, at: i32, step: i32) -> bool {
    return false;
}

fn factors_at(panel: Panel, at: i32) -> Factors {
    return panel;
}

fn both_channels(unit: Factors, words: vec4<u32>) -> mat2x4<f32> {
    if BFLOAT {
        return mat2x4<f32>(
            bitcast<vec4<f32>>(words << vec4<u32>(16u)),
            bitcast<vec4<f32>>(words & vec4<u32>(0xffff0000u)),
        );
    }
    let pair: mat2x4<f32> = unpack_halves(words);
    return mat2x4<f32>(pair[0] * unit, pair[1] * unit);
}

fn weight_row(factors: Factors, at: i32) -> vec4<f32> {
    let pair: mat2x4<f32> = both_channels(factors, weights[word_at(at)]);
    return select(pair[0], pair[1], (at & 4) != 0);
}

fn weight_block(factors: Factors, at: vec4<i32>) -> mat4x4<f32> {
    let first: mat2x4<f32> = both_channels(factors, weights[word_at(at.x)]);
    let second: mat2x4<f32> = both_channels(factors, weights[word_at(at.x) + 4]);
    return mat4x4<f32>(first[0], first[1], second[0], second[1]);
}

fn weight_blocks(factors: Factors, at: i32) -> Blocks {
    return Blocks(weight_block(factors, vec4<i32>(at)), weight_block(factors, vec4<i32>(at + 16)));
}
