// The matrix core of software drivers. A thread keeps four blocks side by side in registers, and
// all lanes read the same weights. Where its four rows are neighbours in a line, it slides over
// each phase of the window as sliding.wgsl does: after the first tap, only one input is new.

// No index of a panel has other bits. Saying so halves llvmpipe's bounds check on each weight.
const PANEL_BITS: vec4<i32> = vec4<i32>(0x7fffffc);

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

fn targets_of(rows: array<Row, 4>) -> vec4<i32> {
    return vec4<i32>(rows[0].y_at, rows[1].y_at, rows[2].y_at, rows[3].y_at);
}

fn run(group: i32, lane: i32) {
    let geometry: Geometry = read_geometry();
    let tile: Tile = tile_of(group, TILE_ROWS, TILE_COLUMNS);
    let first_row: i32 = tile.first_row + 4 * lane;
    let first: vec4<i32> = place_of(first_row, geometry.output_size);
    let rows: array<Row, 4> = four_rows(geometry, tile, first);
    let channels: vec4<i32> = column_at(tile, tile.first_quad) + LANE * geometry.weight_strides.w;
    let end: i32 = min(tile.first_quad + 4, params.quads);
    let phases: vec4<i32> = vec4<i32>(params.phases, geometry.terms.zw, 1);
    let panel: Panel = panel_of(channels.x);

    var factors0: Factors = factors_at(panel, channels.x);
    var factors1: Factors = factors_at(panel, channels.x + 1);
    var factors2: Factors = factors_at(panel, channels.x + 2);
    var factors3: Factors = factors_at(panel, channels.x + 3);
    var sums0: mat4x4<f32> = NO_BLOCK;
    var sums1: mat4x4<f32> = NO_BLOCK;
    var sums2: mat4x4<f32> = NO_BLOCK;
    var sums3: mat4x4<f32> = NO_BLOCK;
    var phase: vec4<i32> = vec4<i32>(0);
    // Loops test at the end: Mesa 22 runs a loop's body once more after a test at the start.
    loop {
        let source0: Source = source_of(geometry, rows[0], phase.xyz);
        let source1: Source = source_of(geometry, rows[1], phase.xyz);
        let source2: Source = source_of(geometry, rows[2], phase.xyz);
        var quad: i32 = 0;
        loop {
            var x0: vec4<f32> = load_quad(geometry, source0, quad);
            var x1: vec4<f32> = load_quad(geometry, source1, quad);
            var x2: vec4<f32> = load_quad(geometry, source2, quad);
            var term: vec4<i32> = vec4<i32>(quad, phase.xyz);
            loop {
                let inputs: mat4x4<f32> = mat4x4<f32>(x0, x1, x2, load(geometry, rows[3], term));
                let at: vec4<i32> = (channels + term_offset(geometry, term)) & PANEL_BITS;
                sums0 = add_product(sums0, weight_block(factors0, at), inputs);
                sums1 = add_product(sums1, weight_block(factors1, at + 1), inputs);
                if end - tile.first_quad > 2 {
                    sums2 = add_product(sums2, weight_block(factors2, at + 2), inputs);
                    sums3 = add_product(sums3, weight_block(factors3, at + 3), inputs);
                }
                term.y += phases.x;
                if term.y >= geometry.terms.y {
                    break;
                }
                x0 = x1; x1 = x2; x2 = inputs[3];
            }
            quad++;
            if quad >= geometry.terms.x {
                break;
            }
            // Only a product without a window has more than one block.
            let next: i32 = channels.x + 16 * quad;
            if starts_block(panel, next, 16) {
                factors0 = factors_at(panel, next);
                factors1 = factors_at(panel, next + 1);
                factors2 = factors_at(panel, next + 2);
                factors3 = factors_at(panel, next + 3);
            }
        }
        phase = next_tap(phase, phases);
        if phase.w > 0 {
            break;
        }
    }

    let spare: i32 = select(0, params.spare_rows, first.x + 4 == geometry.output_size.x);
    let count: i32 = min(params.rows - first_row, 4 - spare);
    if count <= 0 {
        return;
    }
    let epilogue: Epilogue = read_epilogue();
    var quad: i32 = tile.first_quad;
    loop {
        store_block(epilogue, tile, targets_of(rows), count, quad, sums0);
        sums0 = sums1;
        sums1 = sums2;
        sums2 = sums3;
        quad++;
        if quad >= end {
            break;
        }
    }
}
