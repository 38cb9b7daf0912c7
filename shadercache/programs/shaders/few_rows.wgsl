// Sums up to eight rows of a quad of columns: two blocks, one above the other. It has no window,
// whose geometry would take as long to compile as all the rest.
struct Blocks {
    upper: mat4x4<f32>,
    lower: mat4x4<f32>,
}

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
    let last: i32 = min(tile.first_row + TILE_ROWS, params.rows) - 1;
    let rows: vec4<i32> = tile.first_row + LANE;
    let upper_at: vec4<i32> = tile.origin.y + min(rows, vec4<i32>(last)) * params.x_strides.w;
    let lower_at: vec4<i32> = tile.origin.y + min(rows + 4, vec4<i32>(last)) * params.x_strides.w;
    let stride: i32 = params.weight_strides.w;
    let channels: vec4<i32> = column_at(tile, quad) + LANE * stride;

    var upper: mat4x4<f32> = NO_BLOCK;
    var lower: mat4x4<f32> = NO_BLOCK;
    var term: i32 = first;
    loop {
        let w: mat4x4<f32> = weight_block(channels + 4 * term * stride);
        let present: vec4<bool> = channels_of(term, depth);
        var inputs: mat4x4<f32> = row_block(upper_at + term, present);
        inputs[0] = select(inputs[0], ONE, ones);
        upper = add_product(upper, w, inputs);
        if last - tile.first_row >= 4 {
            lower = add_product(lower, w, row_block(lower_at + term, present));
        }
        term += step;
        if term >= end {
            break;
        }
    }
    return Blocks(upper, lower);
}

// The hooks of thread_group.wgsl.
alias Partial = vec4<f32>;

fn merge(a: Partial, b: Partial) -> Partial {
    return a + b;
}
