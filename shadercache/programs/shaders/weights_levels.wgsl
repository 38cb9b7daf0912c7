// Loads weights of 4 or 8 bits, as (level - zero) * scale. Each block of channels has a scale and a
// zero point for every column. They follow the levels in the same array.

// What a thread needs to find the factors of its panel. Read once, because Mesa 22 repeats a load
// inside a loop for every lane.
struct Panel {
    start: i32,
    first_block: i32,
    block_shift: u32,
    scales_at: i32,
    zeros_at: i32,
    zero_kind: i32,
    zero: f32,
}

struct Factors {
    scale: vec4<f32>,
    zero: vec4<f32>,
}

fn panel_of(at: i32) -> Panel {
    let number: i32 = divide(at, params.panel_size);
    return Panel(
        number * params.panel_size,
        number * params.blocks,
        params.block_shift,
        params.scales_at,
        params.zeros_at,
        params.zero_kind,
        params.zero,
    );
}

// Whether a thread that has come by `step` to `at` needs other factors there.
fn starts_block(panel: Panel, at: i32, step: i32) -> bool {
    let place: i32 = at - panel.start;
    return (place >> panel.block_shift) != ((place - step) >> panel.block_shift);
}

fn field(words: vec4<u32>, first_bit: i32, bits: i32) -> vec4<f32> {
    let mask: vec4<u32> = vec4<u32>((1u << u32(bits)) - 1u);
    return vec4<f32>(bitcast<vec4<i32>>((words >> vec4<u32>(u32(first_bit))) & mask));
}

// Whole zero points take a byte each, so that one vector has those of a panel's four quads.
fn factors_at(panel: Panel, at: i32) -> Factors {
    let block: i32 = panel.first_block + ((at - panel.start) >> panel.block_shift);
    let place: i32 = 4 * block + (at & 3);
    var zero: vec4<f32> = vec4<f32>(panel.zero);
    if panel.zero_kind != 0 {
        let floats: bool = panel.zero_kind == FLOAT_ZEROS;
        let words: vec4<u32> = weights[panel.zeros_at + select(block, place, floats)];
        zero = select(field(words, 8 * (at & 3), 8), bitcast<vec4<f32>>(words), floats);
    }
    return Factors(bitcast<vec4<f32>>(weights[panel.scales_at + place]), zero);
}

fn channel_of(factors: Factors, words: vec4<u32>, channel: i32) -> vec4<f32> {
    return (field(words, BITS * channel, BITS) - factors.zero) * factors.scale;
}

fn four_channels(factors: Factors, words: vec4<u32>, first: i32) -> mat4x4<f32> {
    return mat4x4<f32>(
        channel_of(factors, words, first),
        channel_of(factors, words, first + 1),
        channel_of(factors, words, first + 2),
        channel_of(factors, words, first + 3),
    );
}

fn weight_row(factors: Factors, at: i32) -> vec4<f32> {
    return channel_of(factors, weights[word_at(at)], (at >> 2u) & (32 / BITS - 1));
}

fn weight_block(factors: Factors, at: vec4<i32>) -> mat4x4<f32> {
    // With 4 bits, every other term is in the upper half of its words.
    let skipped: u32 = u32(select(0, at.x & 16, BITS == 4));
    return four_channels(factors, weights[word_at(at.x)] >> vec4<u32>(skipped), 0);
}

fn weight_blocks(factors: Factors, at: i32) -> Blocks {
    let words: vec4<u32> = weights[word_at(at)];
    if BITS == 4 {
        return Blocks(four_channels(factors, words, 0), four_channels(factors, words, 4));
    }
    let more: vec4<u32> = weights[word_at(at) + 4];
    return Blocks(four_channels(factors, words, 0), four_channels(factors, more, 0));
}
