// What the cores for a few rows share. They sum up to eight rows of a quad of columns, and have no
// window, whose geometry would take as long to compile as all the rest.

// Where four of a tile's rows start in x. Past the last row, they are the last one.
fn rows_at(tile: Tile, skipped: i32) -> vec4<i32> {
    let rows: vec4<i32> = min(tile.first_row + skipped + LANE, vec4<i32>(params.rows - 1));
    return tile.origin.y + rows * params.x_strides.w;
}

// The hooks of thread_group.wgsl.
alias Partial = vec4<f32>;

fn merge(a: Partial, b: Partial) -> Partial {
    return a + b;
}
