// The matrix core of hardware GPUs for a few rows, where the time goes to reading the weights. It
// reads each once, straight into registers. A thread group shares the terms of a quad of columns,
// and neighbouring lanes take neighbouring quads.
fn run(group: i32, lane: i32) {
    let part: Part = part_of(group);
    let size: i32 = params.group_size;
    let spacing: i32 = divide_by_power(LANES, size);
    let index: ThreadIndex = thread_index(part.group, lane, size, spacing);
    let tile: Tile = tile_of(index.task, TILE_ROWS, TILE_COLUMNS);
    // A lane past the last task has no terms, but stays for the barriers.
    let busy: bool = index.task < params.tasks;
    let first: i32 = part.first_term + index.thread;
    let terms: i32 = divide(params.depth + TERM_CHANNELS - 1, TERM_CHANNELS);
    let end: i32 = min(part.first_term + params.part_terms, terms);

    var sums: Blocks = Blocks(NO_BLOCK, NO_BLOCK);
    if busy && first < end {
        sums = sum_rows(tile, tile.first_quad, first, end, size, params.adds_parts != 0);
    }
    for (var each: i32 = 0; each < min(params.rows, TILE_ROWS); each++) {
        let sum: vec4<f32> = merge_thread_group(sums.upper[0], lane, size, spacing);
        let row: i32 = tile.first_row + each;
        if busy && index.thread == 0 && row < params.rows {
            let at: i32 = tile.origin.x + part.y_at + row * params.y_strides.w;
            store_sum(tile, at, tile.first_quad, sum);
        }
        sums = Blocks(
            mat4x4<f32>(sums.upper[1], sums.upper[2], sums.upper[3], sums.lower[0]),
            mat4x4<f32>(sums.lower[1], sums.lower[2], sums.lower[3], sums.lower[3]),
        );
    }
}
