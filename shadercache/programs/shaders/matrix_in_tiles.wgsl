// The matrix core of hardware GPUs. 256 threads stage four terms of a 64 by 64 tile in shared
// memory, each fetching one vector of inputs and one of weights, and then each sums one block.
const STAGED: i32 = 4;
const QUADS: i32 = TILE_COLUMNS / 4;
// Two spare vectors put the terms that neighbouring lanes stage into different banks.
const PITCH: i32 = 4 * QUADS + 2;
const STAGED_WEIGHTS: i32 = STAGED * PITCH;

var<workgroup> staged_rows: array<vec4<f32>, LANES>;
var<workgroup> staged_weights: array<vec4<f32>, STAGED_WEIGHTS>;

struct Fetched {
    inputs: vec4<f32>,
    weights: vec4<f32>,
}

fn fetch(geometry: Geometry, row: Row, weights_at: i32, term: vec4<i32>) -> Fetched {
    if term.w >= geometry.terms.w {
        return Fetched(ZERO, ZERO);
    }
    return Fetched(load(geometry, row, term), weights[weights_at + term_offset(geometry, term)]);
}

fn add_staged(sums: mat4x4<f32>, first_row: i32, quad: i32, slot: i32) -> mat4x4<f32> {
    let w: vec4<i32> = slot * PITCH + LANE * QUADS + quad;
    let r: vec4<i32> = (first_row + LANE) * STAGED + slot;
    return add_product(
        sums,
        mat4x4<f32>(
            staged_weights[w.x], staged_weights[w.y], staged_weights[w.z], staged_weights[w.w],
        ),
        mat4x4<f32>(staged_rows[r.x], staged_rows[r.y], staged_rows[r.z], staged_rows[r.w]),
    );
}

fn run(group: i32, lane: i32) {
    let geometry: Geometry = read_geometry();
    let tile: Tile = tile_of(group);

    // Neighbouring lanes fetch neighbouring terms of a row, so they read 64 bytes on end.
    let slot: i32 = lane % STAGED;
    let line: i32 = lane / STAGED;
    let row: Row = row_at(geometry, tile, place_of(tile.first_row + line, geometry.output_size));
    let channel_offset: i32 = line / QUADS * geometry.weight_strides.w;
    let weights_at: i32 = column_at(tile, tile.first_quad + line % QUADS) + channel_offset;
    let step: vec4<i32> = place_of(STAGED, geometry.terms);
    var term: vec4<i32> = place_of(slot, geometry.terms);
    var fetched: Fetched = fetch(geometry, row, weights_at, term);

    let first_row: i32 = lane / QUADS * 4;
    let quad: i32 = lane % QUADS;
    var sums: mat4x4<f32> = NO_BLOCK;
    let terms: vec4<i32> = geometry.terms;
    for (var left: i32 = terms.x * terms.y * terms.z * terms.w; left > 0; left -= STAGED) {
        staged_rows[lane] = fetched.inputs;
        staged_weights[slot * PITCH + line] = fetched.weights;
        workgroupBarrier();
        // The next terms are on their way while these are summed.
        term = advance(term, step, terms);
        fetched = fetch(geometry, row, weights_at, term);
        for (var each: i32 = 0; each < STAGED; each++) {
            sums = add_staged(sums, first_row, quad, each);
        }
        workgroupBarrier();
    }

    let count: i32 = params.rows - tile.first_row - first_row;
    if count > 0 && tile.first_quad + quad < params.quads {
        let first: vec4<i32> = place_of(tile.first_row + first_row, geometry.output_size);
        let targets: vec4<i32> = targets_of(four_rows(geometry, tile, first));
        store_block(read_epilogue(), tile, targets, count, tile.first_quad + quad, sums);
    }
}
