// How hardware GPUs sum a square tile, of 16, 32 or 64 a side. At each step, every one of 256 threads
// stages a vector of inputs and one of weights in shared memory, and then adds to one block. A tile
// of 64 has a block for each thread. A smaller one stages more terms at a time, and several slices
// of the workgroup share them out.

// There is a plane for each row of a block, and for each channel of a term, so that four loads share
// one index and its bounds check. A plane holds 64 vectors, and spare ones that put neighbouring
// lanes into different banks.
var<workgroup> staged_rows: array<array<vec4<f32>, 68>, 4>;
var<workgroup> staged_weights: array<array<vec4<f32>, 80>, 4>;
// Where each row's results go.
var<workgroup> row_targets: array<i32, TILE_ROWS>;

// Which block of its tile a thread sums, and in which slice. A band is four rows.
struct Block {
    band: i32,
    quad: i32,
    slice: i32,
}

struct Fetched {
    inputs: vec4<f32>,
    weights: vec4<f32>,
}

fn block_of(lane: i32, side: i32) -> Block {
    let quads: i32 = side >> 2u;
    let rest: i32 = divide_by_power(lane, quads);
    return Block(rest & (quads - 1), lane & (quads - 1), divide_by_power(rest, quads));
}

fn fetch(geometry: Geometry, row: Row, panel: Panel, weights_at: i32, term: vec4<i32>) -> Fetched {
    if term.w >= geometry.terms.w {
        return Fetched(ZERO, ZERO);
    }
    let at: i32 = weights_at + term_offset(geometry, term);
    return Fetched(load(geometry, row, term), weight_row(factors_at(panel, at), at));
}

fn add_staged(sums: mat4x4<f32>, w: i32, r: i32) -> mat4x4<f32> {
    return add_product(
        sums,
        mat4x4<f32>(
            staged_weights[0][w], staged_weights[1][w], staged_weights[2][w], staged_weights[3][w],
        ),
        mat4x4<f32>(staged_rows[0][r], staged_rows[1][r], staged_rows[2][r], staged_rows[3][r]),
    );
}

// Every lane must call this.
fn sum_block(tile: Tile, part: Part, side: i32, lane: i32) -> mat4x4<f32> {
    let geometry: Geometry = read_geometry();
    let quads: i32 = side >> 2u;
    let staged: i32 = divide_by_power(LANES, side);
    let row_pitch: i32 = staged + select(0, 1, side == 16);
    let weight_pitch: i32 = quads + select(1, 2, side == 64);

    // Neighbouring lanes fetch neighbouring terms of a row, so they read 64 bytes or more on end.
    let slot: i32 = lane & (staged - 1);
    let line: i32 = divide_by_power(lane, staged);
    let row: Row = row_at(geometry, tile, place_of(tile.first_row + line, geometry.output_size));
    let channel: i32 = divide_by_power(line, quads);
    let quad: i32 = line & (quads - 1);
    let weights_at: i32 =
        column_at(tile, tile.first_quad + quad) + channel * geometry.weight_strides.w;
    let panel: Panel = panel_of(weights_at);
    let step: vec4<i32> = params.term_step;
    var term: vec4<i32> = place_of(part.first_term + slot, geometry.terms);
    var fetched: Fetched = fetch(geometry, row, panel, weights_at, term);
    if slot == 0 {
        row_targets[line] = row.y_at + part.y_at;
    }

    let block: Block = block_of(lane, side);
    let turns: i32 = side >> 4u;
    let w: i32 = block.slice * turns * weight_pitch + block.quad;
    let r: i32 = block.band * row_pitch + block.slice * turns;
    var sums: mat4x4<f32> = NO_BLOCK;
    var left: i32 = params.part_terms;
    loop {
        staged_rows[line & 3][(line >> 2u) * row_pitch + slot] = fetched.inputs;
        staged_weights[channel][slot * weight_pitch + quad] = fetched.weights;
        workgroupBarrier();
        // The next terms are on their way while these are summed.
        term = advance(term, step, geometry.terms);
        fetched = fetch(geometry, row, panel, weights_at, term);
        for (var turn: i32 = 0; turn < turns; turn++) {
            sums = add_staged(sums, w + turn * weight_pitch, r + turn);
        }
        workgroupBarrier();
        left -= staged;
        if left <= 0 {
            break;
        }
    }
    return sums;
}
