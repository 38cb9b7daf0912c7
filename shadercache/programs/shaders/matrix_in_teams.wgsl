// The matrix core for a few rows, which could not keep the lanes busy: those lie along the columns
// instead. On a hardware GPU, a team shares the terms of each block, and adds up at the end.
const QUADS: i32 = TILE_COLUMNS / 4;
const MEMBERS: i32 = LANES / QUADS;

fn run(group: i32, lane: i32) {
    let geometry: Geometry = read_geometry();
    let tile: Tile = tile_of(group);
    let first: vec4<i32> = place_of(tile.first_row, geometry.output_size);
    let rows: array<Row, 4> = four_rows(geometry, tile, first);
    let quad: i32 = tile.first_quad + lane % QUADS;
    // The remainder shows a compiler that a team of one has only member 0, so lanes share inputs.
    let member: i32 = lane / QUADS % MEMBERS;
    let channels: vec4<i32> = column_at(tile, quad) + LANE * geometry.weight_strides.w;
    let terms: vec4<i32> = geometry.terms;
    let step: vec4<i32> = place_of(MEMBERS, terms);

    var sums: mat4x4<f32> = NO_BLOCK;
    var term: vec4<i32> = place_of(member, terms);
    while term.w < terms.w {
        let w: mat4x4<f32> = weight_block(channels + term_offset(geometry, term));
        sums = add_product(sums, w, load_block(geometry, rows, term));
        term = advance(term, step, terms);
    }
    sums = merge_team(sums, lane, MEMBERS, QUADS);
    if member == 0 && quad < params.quads {
        store_block(geometry, tile, first, params.rows - tile.first_row, quad, sums);
    }
}
