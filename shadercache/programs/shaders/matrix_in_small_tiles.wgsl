// The matrix core of hardware GPUs for a product with few results: a tile of 32 or 16 a side.

// Adds up the slices of each block. Each of the first four slices gets the row of its own number.
fn add_slices(sums: mat4x4<f32>, slice: i32, blocks: i32, lane: i32) -> vec4<f32> {
    var rows: mat4x4<f32> = sums;
    var sum: vec4<f32> = ZERO;
    for (var row: i32 = 0; row < min(params.rows, 4); row++) {
        staged_rows[lane >> 6u][lane & 63] = rows[0];
        workgroupBarrier();
        if slice == row {
            for (var at: i32 = lane & (blocks - 1); at < LANES; at += blocks) {
                sum += staged_rows[at >> 6u][at & 63];
            }
        }
        workgroupBarrier();
        rows = mat4x4<f32>(rows[1], rows[2], rows[3], rows[3]);
    }
    return sum;
}

fn run(group: i32, lane: i32) {
    let side: i32 = params.side;
    let part: Part = part_of(group);
    let tile: Tile = tile_of(part.group, side, side);
    let block: Block = block_of(lane, side);
    let sums: mat4x4<f32> = sum_block(tile, part, side, lane);
    let sum: vec4<f32> = add_slices(sums, block.slice, (side * side) >> 4u, lane);

    let row: i32 = 4 * block.band + block.slice;
    let quad: i32 = tile.first_quad + block.quad;
    if block.slice < 4 && tile.first_row + row < params.rows && quad < params.quads {
        store_sum(tile, row_targets[row], quad, sum);
    }
}
