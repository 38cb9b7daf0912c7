// A hardware GPU may cut a long sum into parts, each with workgroups and results of its own. A second
// launch then adds those up, always in the same order. Most products have one part.
struct Part {
    // The workgroup's number among those of its part.
    group: i32,
    first_term: i32,
    y_at: i32,
}

fn part_of(group: i32) -> Part {
    let part: i32 = group & (params.parts - 1);
    return Part(divide_by_power(group, params.parts), part * params.part_terms, part * params.part_stride);
}

fn store_sum(tile: Tile, row_at: i32, quad: i32, sum: vec4<f32>) {
    let epilogue: Epilogue = read_epilogue();
    store(epilogue, row_at + quad, sum * params.scale + bias_at(epilogue, tile.origin.w + quad));
}
