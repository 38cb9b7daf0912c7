// The matrix core of hardware GPUs for a product that fills them: a tile of 64 by 64.
fn run(group: i32, lane: i32) {
    let part: Part = part_of(group);
    let tile: Tile = tile_of(part.group, TILE_ROWS, TILE_COLUMNS);
    let sums: mat4x4<f32> = sum_block(tile, part, TILE_ROWS, lane);

    let block: Block = block_of(lane, TILE_ROWS);
    let count: i32 = params.rows - tile.first_row - 4 * block.band;
    let quad: i32 = tile.first_quad + block.quad;
    if count > 0 && quad < params.quads {
        let r: vec4<i32> = 4 * block.band + LANE;
        let targets: vec4<i32> =
            vec4<i32>(row_targets[r.x], row_targets[r.y], row_targets[r.z], row_targets[r.w]);
        store_block(read_epilogue(), tile, targets, count, quad, sums);
    }
}
