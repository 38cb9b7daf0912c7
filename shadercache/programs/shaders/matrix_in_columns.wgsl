// The matrix core of software drivers for a few rows, which could not keep the lanes busy. Those
// lie along the columns instead.
fn run(group: i32, lane: i32) {
    let tile: Tile = tile_of(group, TILE_ROWS, TILE_COLUMNS);
    let quad: i32 = tile.first_quad + lane;
    let terms: i32 = divide(params.depth + TERM_CHANNELS - 1, TERM_CHANNELS);
    var sums: Blocks = sum_rows(tile, quad, 0, terms, 1, false);
    if quad >= params.quads {
        return;
    }
    let epilogue: Epilogue = read_epilogue();
    let end: i32 = min(tile.first_row + TILE_ROWS, params.rows);
    var row: i32 = tile.first_row;
    loop {
        let targets: vec4<i32> = tile.origin.x + (row + LANE) * params.y_strides.w;
        store_block(epilogue, tile, targets, end - row, quad, sums.upper);
        sums.upper = sums.lower;
        row += 4;
        if row >= end {
            break;
        }
    }
}
