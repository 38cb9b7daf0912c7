// The attention core of hardware GPUs. A workgroup makes 64 rows by 64 columns of the result, from
// 64 keys at a time, and the scores never leave its registers.
//
// The 256 threads form 16 bands of four rows. Thread `column` of a band has the scores of every
// 16th key, and one quad of the result. Both products go through shared memory, 16 terms at a step.

// Queries or weights on the left, and keys or values on the right. Four loads share one index,
// and spare vectors put neighbouring lanes into different banks.
var<workgroup> left: array<array<vec4<f32>, 68>, 4>;
var<workgroup> right: array<array<vec4<f32>, 72>, 4>;
const RIGHT_PITCH: i32 = 18;

fn fetch_query(at: i32, quad: i32) -> vec4<f32> {
    if quad >= params.depth_quads {
        return ZERO;
    }
    return queries[at + quad];
}

fn fetch_key(origin: i32, key: i32, end: i32, quad: i32) -> vec4<f32> {
    if key >= end || quad >= params.depth_quads {
        return ZERO;
    }
    return keys[origin + key * params.key_strides.x + quad];
}

fn fetch_value(origin: i32, key: i32, end: i32, quad: i32) -> vec4<f32> {
    if key >= end || quad >= params.quads {
        return ZERO;
    }
    return values[origin + key * params.key_strides.y + quad];
}

fn left_block(at: i32) -> mat4x4<f32> {
    return mat4x4<f32>(left[0][at], left[1][at], left[2][at], left[3][at]);
}

fn right_block(at: i32) -> mat4x4<f32> {
    return mat4x4<f32>(right[0][at], right[1][at], right[2][at], right[3][at]);
}

fn add_product(sums: mat4x4<f32>, a: mat4x4<f32>, b: mat4x4<f32>) -> mat4x4<f32> {
    return mat4x4<f32>(
        add_columns(sums[0], a, b[0]),
        add_columns(sums[1], a, b[1]),
        add_columns(sums[2], a, b[2]),
        add_columns(sums[3], a, b[3]),
    );
}

fn sum_of(a: mat4x4<f32>) -> vec4<f32> {
    return (a[0] + a[1]) + (a[2] + a[3]);
}

fn attend(task: Task, lane: i32) {
    let span: Span = span_of(task);
    let begin: i32 = span.begin;
    let end: i32 = span.end;

    let band: i32 = lane >> 4u;
    let column: i32 = lane & 15;
    let first_row: i32 = task.first.x + 4 * band;
    // With few rows, most bands only fetch.
    let has_rows: bool = first_row < params.rows;
    let quad: i32 = task.first.z + column;
    // Four neighbouring lanes fetch 64 bytes of one query and of one key.
    let line: i32 = lane >> 2u;
    let slot: i32 = lane & 3;
    let query_at: i32 = task.origin.y + offsets(rows_at(vec4<i32>(task.first.x + line)), 1).x;
    // Where a thread puts a vector for the others of its band.
    let plane: i32 = column & 3;
    let place: i32 = 4 * band + (column >> 2u);

    // Each of these vectors holds the four rows. Starting finite keeps -infinity from making NaN.
    var peak: vec4<f32> = vec4<f32>(LOWEST);
    var sum: vec4<f32> = ZERO;
    var visible: vec4<f32> = ZERO;
    var weighted: mat4x4<f32> = NO_BLOCK;
    for (var first_key: i32 = begin; first_key < end; first_key += TILE_KEYS) {
        var scores: mat4x4<f32> = NO_BLOCK;
        var query: vec4<f32> = fetch_query(query_at, slot);
        var key: vec4<f32> = fetch_key(task.origin.z, first_key + line, end, slot);
        for (var term: i32 = 0; term < params.depth_quads; term += 4) {
            left[line & 3][(line & ~3) + slot] = query;
            right[line >> 4u][slot * RIGHT_PITCH + (line & 15)] = key;
            workgroupBarrier();
            // The next terms are on their way while these are summed.
            query = fetch_query(query_at, term + 4 + slot);
            key = fetch_key(task.origin.z, first_key + line, end, term + 4 + slot);
            if has_rows {
                for (var turn: i32 = 0; turn < 4; turn++) {
                    let terms: mat4x4<f32> = transpose(left_block(4 * band + turn));
                    scores = add_product(scores, terms, right_block(turn * RIGHT_PITCH + column));
                }
            }
            workgroupBarrier();
        }
        var value: vec4<f32> = fetch_value(task.origin.w, first_key + band, end, quad);

        if has_rows {
            // Worked out again for each tile: kept, these would spill registers on Intel's GPUs.
            let masks: Masks = read_masks();
            let mask_rows: MaskRows = mask_rows_of(task, span, rows_at(first_row + LANE));
            for (var step: i32 = 0; step < TILE_KEYS; step += 16) {
                let which: vec4<i32> = vec4<i32>(first_key + step + column);
                let each: Scores = masked_scores(scores[0], masks, mask_rows, which, end);
                sum = nan_where(each.undefined, sum);
                visible += each.visible;
                scores = rotated(scores, each.values);
            }
        }
        left[plane][place] = largest_of(scores);
        workgroupBarrier();
        let old_peak: vec4<f32> = peak;
        // Threads past the last key add nothing. Unrolled, this loop too would make Intel spill.
        for (var turn: i32 = 0; 4 * turn < clamp(end - first_key, 0, 16); turn++) {
            peak = max(peak, largest_of(left_block(4 * band + turn)));
        }
        workgroupBarrier();
        let decay: vec4<f32> = exp(old_peak - peak);
        sum *= decay;
        weighted = mat4x4<f32>(
            weighted[0] * decay, weighted[1] * decay, weighted[2] * decay, weighted[3] * decay,
        );

        for (var step: i32 = 0; step < min(TILE_KEYS, end - first_key); step += 16) {
            let weight: vec4<f32> = exp(scores[0] - peak);
            scores = rotated(scores, ZERO);
            sum += weight;
            left[plane][place] = weight;
            right[band & 3][(band >> 2u) * RIGHT_PITCH + column] = value;
            workgroupBarrier();
            let tile_end: i32 = min(end, first_key + TILE_KEYS);
            value = fetch_value(task.origin.w, first_key + step + 16 + band, tile_end, quad);
            if has_rows {
                for (var turn: i32 = 0; turn < 4; turn++) {
                    let terms: mat4x4<f32> = transpose(right_block(turn * RIGHT_PITCH + column));
                    weighted = add_product(weighted, left_block(4 * band + turn), terms);
                }
            }
            workgroupBarrier();
        }
    }

    left[plane][place] = sum;
    right[plane][place] = visible;
    workgroupBarrier();
    sum = ZERO;
    visible = ZERO;
    for (var turn: i32 = 0; turn < 4; turn++) {
        sum += sum_of(left_block(4 * band + turn));
        visible += sum_of(right_block(4 * band + turn));
    }
    if quad >= params.quads {
        return;
    }
    var results: mat4x4<f32> = transpose(weighted);
    var summaries: mat4x4<f32> = transpose(mat4x4<f32>(peak, sum, visible, ZERO));
    var at: vec4<i32> = task.origin.x + offsets(rows_at(first_row + LANE), 0);
    for (var row: i32 = first_row; row < min(first_row + 4, params.rows); row++) {
        if params.parts == 1 {
            y[at.x + quad] = results[0] * normaliser(summaries[0]);
        } else {
            y[at.x + quad] = results[0];
            if quad == 0 {
                y[at.x + params.quads] = summaries[0];
            }
        }
        results = rotated(results, ZERO);
        summaries = rotated(summaries, ZERO);
        at = at.yzww;
    }
}
