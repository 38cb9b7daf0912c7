// Sums a few rows against weights of float32.
const TERM_CHANNELS: i32 = 4;

fn row_block(at: vec4<i32>, present: vec4<bool>) -> mat4x4<f32> {
    return mat4x4<f32>(
        select(ZERO, x[at.x], present),
        select(ZERO, x[at.y], present),
        select(ZERO, x[at.z], present),
        select(ZERO, x[at.w], present),
    );
}

// Takes every `step`th term from the `first`, and at least that one. With `ones`, the first row is
// all ones, whatever x holds.
fn sum_rows(tile: Tile, quad: i32, first: i32, end: i32, step: i32, ones: bool) -> Blocks {
    let depth: i32 = params.depth;
    let rows: i32 = params.rows - tile.first_row;
    let upper_at: vec4<i32> = rows_at(tile, 0);
    let lower_at: vec4<i32> = rows_at(tile, 4);
    let stride: i32 = params.weight_strides.w;
    let channels: vec4<i32> = column_at(tile, quad) + LANE * stride;

    var upper: mat4x4<f32> = NO_BLOCK;
    var lower: mat4x4<f32> = NO_BLOCK;
    var term: i32 = first;
    loop {
        let w: mat4x4<f32> = weight_block(0, channels + 4 * term * stride);
        let present: vec4<bool> = channels_of(term, depth);
        var inputs: mat4x4<f32> = row_block(upper_at + term, present);
        inputs[0] = select(inputs[0], ONE, ones);
        upper = add_product(upper, w, inputs);
        if rows > 4 {
            lower = add_product(lower, w, row_block(lower_at + term, present));
        }
        term += step;
        if term >= end {
            break;
        }
    }
    return Blocks(upper, lower);
}
