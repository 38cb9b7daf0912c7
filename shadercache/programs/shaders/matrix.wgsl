// What every core of Conv, ConvTranspose, Gemm and MatMul is made of. A sum runs over terms of four
// channels each. A block is four rows by four columns, with a row in each vector.
const NO_BLOCK: mat4x4<f32> = mat4x4<f32>(ZERO, ZERO, ZERO, ZERO);

// The share of one product that a workgroup computes, or a thread group.
struct Tile {
    // Where the product starts in y, x, the weights and the bias.
    origin: vec4<i32>,
    first_row: i32,
    first_quad: i32,
}

fn tile_of(group: i32, rows: i32, columns: i32) -> Tile {
    let band: i32 = divide(group, params.tiles_across);
    let product: i32 = divide(band, params.tiles_down);
    return Tile(
        walk(product).at,
        (band - product * params.tiles_down) * rows,
        (group - band * params.tiles_across) * (columns >> 2u),
    );
}

// Where the weights of a quad of columns start. Past the last quad, they are the last one's.
fn column_at(tile: Tile, quad: i32) -> i32 {
    let stored: i32 = min(quad, params.quads - 1);
    return tile.origin.z + (stored >> 2u) * params.panel_stride + (stored & 3);
}

// Which of a quad's channels exist. Memory holds anything in place of the others.
fn channels_of(quad: i32, depth: i32) -> vec4<bool> {
    return 4 * quad + LANE < vec4<i32>(depth);
}

fn add_row(sum: vec4<f32>, w: mat4x4<f32>, row: vec4<f32>) -> vec4<f32> {
    return fma(w[3], row.wwww, fma(w[2], row.zzzz, fma(w[1], row.yyyy, fma(w[0], row.xxxx, sum))));
}

// `sums + w * rows`, spelled so that it becomes nothing but multiply-adds.
fn add_product(sums: mat4x4<f32>, w: mat4x4<f32>, rows: mat4x4<f32>) -> mat4x4<f32> {
    return mat4x4<f32>(
        add_row(sums[0], w, rows[0]),
        add_row(sums[1], w, rows[1]),
        add_row(sums[2], w, rows[2]),
        add_row(sums[3], w, rows[3]),
    );
}

// Stores the first `count` rows of a block, at least one. They move through one copy of the
// epilogue, in a loop whose length no compiler knows, which keeps the program quick to compile.
fn store_block(
    epilogue: Epilogue, tile: Tile, targets: vec4<i32>, count: i32, quad: i32, block: mat4x4<f32>,
) {
    let shift: vec4<f32> = bias_at(epilogue, tile.origin.w + quad);
    let scale: f32 = params.scale;
    var sums: mat4x4<f32> = block;
    var at: vec4<i32> = targets + quad;
    var left: i32 = min(count, 4);
    loop {
        store(epilogue, at.x, sums[0] * scale + shift);
        left--;
        if left == 0 {
            break;
        }
        sums = mat4x4<f32>(sums[1], sums[2], sums[3], sums[3]);
        at = at.yzww;
    }
}
