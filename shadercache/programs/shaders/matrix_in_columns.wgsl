// The matrix core of software drivers for a few rows, which could not keep the lanes busy. Those
// lie along the columns instead, and a thread keeps two blocks, one above the other. It has no
// window, whose geometry would take as long to compile as all the rest.

fn row_block(at: vec4<i32>, present: vec4<bool>) -> mat4x4<f32> {
    return mat4x4<f32>(
        select(ZERO, x[at.x], present),
        select(ZERO, x[at.y], present),
        select(ZERO, x[at.z], present),
        select(ZERO, x[at.w], present),
    );
}

fn run(group: i32, lane: i32) {
    let tile: Tile = tile_of(group);
    let quad: i32 = tile.first_quad + lane;
    let depth: i32 = params.depth;
    let end: i32 = min(tile.first_row + TILE_ROWS, params.rows);
    let rows: vec4<i32> = tile.first_row + LANE;
    let last: vec4<i32> = vec4<i32>(end - 1);
    let upper_at: vec4<i32> = tile.origin.y + min(rows, last) * params.x_strides.w;
    let lower_at: vec4<i32> = tile.origin.y + min(rows + 4, last) * params.x_strides.w;
    let stride: i32 = params.weight_strides.w;
    let channels: vec4<i32> = column_at(tile, quad) + LANE * stride;

    var upper: mat4x4<f32> = NO_BLOCK;
    var lower: mat4x4<f32> = NO_BLOCK;
    var term: i32 = 0;
    loop {
        let w: mat4x4<f32> = weight_block(channels + 4 * term * stride);
        let present: vec4<bool> = channels_of(term, depth);
        upper = add_product(upper, w, row_block(upper_at + term, present));
        if end - tile.first_row > 4 {
            lower = add_product(lower, w, row_block(lower_at + term, present));
        }
        term++;
        if 4 * term >= depth {
            break;
        }
    }

    if quad >= params.quads {
        return;
    }
    let epilogue: Epilogue = read_epilogue();
    var row: i32 = tile.first_row;
    loop {
        let targets: vec4<i32> = tile.origin.x + (row + LANE) * params.y_strides.w;
        store_block(epilogue, tile, targets, end - row, quad, upper);
        upper = lower;
        row += 4;
        if row >= end {
            break;
        }
    }
}
