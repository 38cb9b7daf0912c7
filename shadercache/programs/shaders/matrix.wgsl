// What every core of Conv, ConvTranspose, Gemm and MatMul is made of. A row is one place of the
// output, and a matrix product is a convolution with one tap. A sum runs over terms of four
// channels each, and a term's place is (quad of channels, tap along the width, height, depth).
// A block is four rows by four columns, with a row in each vector.
const NO_BLOCK: mat4x4<f32> = mat4x4<f32>(ZERO, ZERO, ZERO, ZERO);

// A workgroup's share of one product: TILE_ROWS by TILE_COLUMNS.
struct Tile {
    // Where the product starts in y, x, the weights and the bias.
    origin: vec4<i32>,
    first_row: i32,
    first_quad: i32,
}

// Read once, because Mesa 22 repeats a load inside a loop for every lane.
struct Geometry {
    terms: vec4<i32>,
    depth: i32,
    dilation: vec4<i32>,
    input_size: vec4<i32>,
    output_size: vec4<i32>,
    x_strides: vec4<i32>,
    y_strides: vec4<i32>,
    weight_strides: vec4<i32>,
}

// Where a row's first tap reads.
struct Row {
    corner: vec4<i32>,
    at: i32,
}

fn tile_of(group: i32) -> Tile {
    let band: i32 = divide(group, params.tiles_across);
    let product: i32 = divide(band, params.tiles_down);
    return Tile(
        walk(product).at,
        (band - product * params.tiles_down) * TILE_ROWS,
        (group - band * params.tiles_across) * (TILE_COLUMNS / 4),
    );
}

fn read_geometry() -> Geometry {
    return Geometry(
        vec4<i32>((params.depth + 3) >> 2u, params.taps.xyz),
        params.depth,
        params.dilation,
        params.input_size,
        params.output_size,
        params.x_strides,
        params.y_strides,
        params.weight_strides,
    );
}

fn row_at(geometry: Geometry, tile: Tile, place: vec4<i32>) -> Row {
    let corner: vec4<i32> = place * params.stride + params.first_tap;
    return Row(corner, tile.origin.y + offset_of(corner, geometry.x_strides));
}

fn four_rows(geometry: Geometry, tile: Tile, first: vec4<i32>) -> array<Row, 4> {
    let second: vec4<i32> = advance(first, NEXT, geometry.output_size);
    let third: vec4<i32> = advance(second, NEXT, geometry.output_size);
    let fourth: vec4<i32> = advance(third, NEXT, geometry.output_size);
    return array<Row, 4>(
        row_at(geometry, tile, first),
        row_at(geometry, tile, second),
        row_at(geometry, tile, third),
        row_at(geometry, tile, fourth),
    );
}

// Zero in the padding, past the last row and past the last channel.
fn load(geometry: Geometry, row: Row, term: vec4<i32>) -> vec4<f32> {
    let shift: vec4<i32> = vec4<i32>(term.yzw * geometry.dilation.xyz, 0);
    let inside: bool = all(within(row.corner + shift, geometry.input_size));
    let at: i32 = row.at + (offset_of(shift, geometry.x_strides) + term.x);
    let channels: vec4<bool> = 4 * term.x + LANE < vec4<i32>(geometry.depth);
    return select(ZERO, x[select(0, at, inside)], channels & vec4<bool>(inside));
}

fn load_block(geometry: Geometry, rows: array<Row, 4>, term: vec4<i32>) -> mat4x4<f32> {
    return mat4x4<f32>(
        load(geometry, rows[0], term),
        load(geometry, rows[1], term),
        load(geometry, rows[2], term),
        load(geometry, rows[3], term),
    );
}

// Where the weights of a quad of columns start. Past the last quad, they are the last one's.
fn column_at(tile: Tile, quad: i32) -> i32 {
    let stored: i32 = min(quad, params.quads - 1);
    return tile.origin.z + (stored >> 2u) * params.panel_stride + (stored & 3);
}

// How far on from there a term's first channel is. The next is `weight_strides.w` further.
fn term_offset(geometry: Geometry, term: vec4<i32>) -> i32 {
    return offset_of(vec4<i32>(term.yzw, 4 * term.x), geometry.weight_strides);
}

fn weight_block(at: vec4<i32>) -> mat4x4<f32> {
    return mat4x4<f32>(weights[at.x], weights[at.y], weights[at.z], weights[at.w]);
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
    geometry: Geometry, tile: Tile, first: vec4<i32>, count: i32, quad: i32, block: mat4x4<f32>,
) {
    let epilogue: Epilogue = read_epilogue();
    let shift: vec4<f32> = bias_at(epilogue, tile.origin.w + quad);
    var sums: mat4x4<f32> = block;
    var place: vec4<i32> = first;
    var left: i32 = min(count, 4);
    loop {
        let at: i32 = tile.origin.x + offset_of(place, geometry.y_strides) + quad;
        store(epilogue, at, sums[0] + shift);
        sums = mat4x4<f32>(sums[1], sums[2], sums[3], sums[3]);
        place = advance(place, NEXT, geometry.output_size);
        left--;
        if left == 0 {
            break;
        }
    }
}

// The hooks of team.wgsl.
alias Share = mat4x4<f32>;

fn merge(a: Share, b: Share) -> Share {
    return a + b;
}
