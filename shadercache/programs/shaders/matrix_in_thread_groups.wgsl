// The matrix core of hardware GPUs for a few rows. A thread keeps two blocks, one above the other,
// and a thread group shares the terms of each sum and adds up at the end.
const QUADS: i32 = TILE_COLUMNS / 4;
const GROUP_SIZE: i32 = LANES / QUADS;

fn load_block(geometry: Geometry, rows: array<Row, 4>, term: vec4<i32>) -> mat4x4<f32> {
    return mat4x4<f32>(
        load(geometry, rows[0], term),
        load(geometry, rows[1], term),
        load(geometry, rows[2], term),
        load(geometry, rows[3], term),
    );
}

fn run(group: i32, lane: i32) {
    let geometry: Geometry = read_geometry();
    let tile: Tile = tile_of(group);
    var count: i32 = min(params.rows - tile.first_row, TILE_ROWS);
    let first: vec4<i32> = place_of(tile.first_row, geometry.output_size);
    let fifth: vec4<i32> = place_of(tile.first_row + 4, geometry.output_size);
    let upper_rows: array<Row, 4> = four_rows(geometry, tile, first);
    let lower_rows: array<Row, 4> = four_rows(geometry, tile, fifth);
    let quad: i32 = tile.first_quad + lane % QUADS;
    let thread: i32 = lane / QUADS;
    let channels: vec4<i32> = column_at(tile, quad) + LANE * geometry.weight_strides.w;
    let terms: vec4<i32> = geometry.terms;
    let step: vec4<i32> = place_of(GROUP_SIZE, terms);

    var upper: mat4x4<f32> = NO_BLOCK;
    var lower: mat4x4<f32> = NO_BLOCK;
    var term: vec4<i32> = place_of(thread, terms);
    while term.w < terms.w {
        let w: mat4x4<f32> = weight_block(channels + term_offset(geometry, term));
        upper = add_product(upper, w, load_block(geometry, upper_rows, term));
        if count > 4 {
            lower = add_product(lower, w, load_block(geometry, lower_rows, term));
        }
        term = advance(term, step, terms);
    }

    var targets: vec4<i32> = targets_of(upper_rows);
    while count > 0 {
        let sums: mat4x4<f32> = merge_thread_group(upper, lane, GROUP_SIZE, QUADS);
        if thread == 0 && quad < params.quads {
            store_block(read_epilogue(), tile, targets, count, quad, sums);
        }
        upper = lower;
        targets = targets_of(lower_rows);
        count -= 4;
    }
}
