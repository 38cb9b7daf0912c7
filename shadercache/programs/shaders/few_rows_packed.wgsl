// Sums a few rows against packed weights. A term has eight channels here, so that no word is loaded
// twice, and a single row, which is a decoder's step, pays for no others.
const TERM_CHANNELS: i32 = 8;

// Where a term's two quads of channels are in a row, and which of their channels exist.
struct Term {
    first: i32,
    second: i32,
    in_first: vec4<bool>,
    in_second: vec4<bool>,
}

fn term_of(number: i32, depth: i32) -> Term {
    let first: i32 = 2 * number;
    let second: i32 = min(first + 1, (depth - 1) >> 2u);
    return Term(first, second, channels_of(first, depth), channels_of(first + 1, depth));
}

fn add_term(sum: vec4<f32>, w: Blocks, row_at: i32, term: Term) -> vec4<f32> {
    let first: vec4<f32> = select(ZERO, x[row_at + term.first], term.in_first);
    let second: vec4<f32> = select(ZERO, x[row_at + term.second], term.in_second);
    return add_row(add_row(sum, w.upper, first), w.lower, second);
}

// The parts of a long sum are floats, whatever the weights were.
fn add_parts(column: i32, first: i32, end: i32, step: i32) -> vec4<f32> {
    var sum: vec4<f32> = ZERO;
    for (var term: i32 = first; term < end; term += step) {
        let last: i32 = min(TERM_CHANNELS * (term + 1), params.depth);
        for (var part: i32 = TERM_CHANNELS * term; part < last; part++) {
            sum += bitcast<vec4<f32>>(weights[column + part * params.weight_strides.w]);
        }
    }
    return sum;
}

// Takes every `step`th term from the `first`, and at least that one. With `ones`, it adds up parts.
fn sum_rows(tile: Tile, quad: i32, first: i32, end: i32, step: i32, ones: bool) -> Blocks {
    let column: i32 = column_at(tile, quad);
    var upper: mat4x4<f32> = NO_BLOCK;
    var lower: mat4x4<f32> = NO_BLOCK;
    if ones {
        upper[0] = add_parts(column, first, end, step);
        return Blocks(upper, lower);
    }
    let depth: i32 = params.depth;
    let rows: i32 = params.rows - tile.first_row;
    let upper_at: vec4<i32> = rows_at(tile, 0);
    let lower_at: vec4<i32> = rows_at(tile, 4);
    let panel: Panel = panel_of(column);
    let stride: i32 = 4 * TERM_CHANNELS;

    var factors: Factors = factors_at(panel, column + first * stride);
    var number: i32 = first;
    loop {
        let w: Blocks = weight_blocks(factors, column + number * stride);
        let term: Term = term_of(number, depth);
        upper[0] = add_term(upper[0], w, upper_at.x, term);
        if rows > 1 {
            upper[1] = add_term(upper[1], w, upper_at.y, term);
            upper[2] = add_term(upper[2], w, upper_at.z, term);
            upper[3] = add_term(upper[3], w, upper_at.w, term);
        }
        if rows > 4 {
            lower[0] = add_term(lower[0], w, lower_at.x, term);
            lower[1] = add_term(lower[1], w, lower_at.y, term);
            lower[2] = add_term(lower[2], w, lower_at.z, term);
            lower[3] = add_term(lower[3], w, lower_at.w, term);
        }
        number += step;
        if number >= end {
            break;
        }
        if starts_block(panel, column + number * stride, step * stride) {
            factors = factors_at(panel, column + number * stride);
        }
    }
    return Blocks(upper, lower);
}
