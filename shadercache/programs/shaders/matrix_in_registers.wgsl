// The matrix core of software drivers. A thread keeps four blocks side by side in registers, and
// all lanes read the same weights.

// No index of a panel has other bits. Saying so halves llvmpipe's bounds check on each weight.
const PANEL_BITS: i32 = 0x7fffffc;

fn run(group: i32, lane: i32) {
    let geometry: Geometry = read_geometry();
    let tile: Tile = tile_of(group);
    let first_row: i32 = tile.first_row + 4 * lane;
    let first: vec4<i32> = place_of(first_row, geometry.output_size);
    let rows: array<Row, 4> = four_rows(geometry, tile, first);
    let channels: vec4<i32> = column_at(tile, tile.first_quad) + LANE * geometry.weight_strides.w;
    let end: i32 = min(tile.first_quad + 4, params.quads);

    var sums0: mat4x4<f32> = NO_BLOCK;
    var sums1: mat4x4<f32> = NO_BLOCK;
    var sums2: mat4x4<f32> = NO_BLOCK;
    var sums3: mat4x4<f32> = NO_BLOCK;
    var term: vec4<i32> = vec4<i32>(0);
    // Loops test at the end: Mesa 22 runs a loop's body once more after a test at the start.
    loop {
        let inputs: mat4x4<f32> = load_block(geometry, rows, term);
        let at: vec4<i32> = (channels + term_offset(geometry, term)) & vec4<i32>(PANEL_BITS);
        sums0 = add_product(sums0, weight_block(at), inputs);
        sums1 = add_product(sums1, weight_block(at + 1), inputs);
        if end - tile.first_quad > 2 {
            sums2 = add_product(sums2, weight_block(at + 2), inputs);
            sums3 = add_product(sums3, weight_block(at + 3), inputs);
        }
        term = advance(term, NEXT, geometry.terms);
        if term.w >= geometry.terms.w {
            break;
        }
    }

    let count: i32 = params.rows - first_row;
    if count <= 0 {
        return;
    }
    var quad: i32 = tile.first_quad;
    loop {
        store_block(geometry, tile, first, count, quad, sums0);
        sums0 = sums1;
        sums1 = sums2;
        sums2 = sums3;
        quad++;
        if quad >= end {
            break;
        }
    }
}
