// The attention core of software drivers. A thread has one row, and the scores of 16 keys at a
// time. All lanes read the same keys and values. The row's sums grow in y.

fn attend(task: Task, lane: i32) {
    let span: Span = span_of(task);
    let masks: Masks = read_masks();
    let rows: Rows = rows_at(vec4<i32>(task.first.x + lane));
    let mask_rows: MaskRows = mask_rows_of(task, span, rows);
    let has_row: bool = task.first.x + lane < params.rows;
    let y_at: i32 = task.origin.x + offsets(rows, 0).x;
    let query_at: i32 = task.origin.y + offsets(rows, 1).x;
    let depth_quads: i32 = params.depth_quads;
    let end_quad: i32 = min(params.quads, task.first.z + TILE_COLUMNS / 4);
    let strides: vec2<i32> = params.key_strides.xy;
    let last_key: vec4<i32> = vec4<i32>(max(span.end - 1, 0));
    let whole: bool = params.parts == 1;
    // Mesa would unroll the loops that a constant bounds.
    let tile: i32 = min(params.part_keys, TILE_KEYS);

    // Starting finite keeps -infinity from making NaN.
    var summary: vec4<f32> = vec4<f32>(LOWEST, 0.0, 0.0, 0.0);
    var first: i32 = span.begin;
    loop {
        var scores: mat4x4<f32> = NO_BLOCK;
        var term: i32 = 0;
        loop {
            let query: vec4<f32> = queries[query_at + term];
            var key: i32 = first;
            loop {
                let at: vec4<i32> = task.origin.z + term + min(key + LANE, last_key) * strides.x;
                let four: mat4x4<f32> = mat4x4<f32>(keys[at.x], keys[at.y], keys[at.z], keys[at.w]);
                scores = rotated(scores, add_columns(scores[0], transpose(four), query));
                key += 4;
                if key >= first + tile {
                    break;
                }
            }
            term++;
            if term >= depth_quads {
                break;
            }
        }

        var key: i32 = first;
        loop {
            let each: Scores = masked_scores(scores[0], masks, mask_rows, key + LANE, span.end);
            summary.y = nan_where(vec4<bool>(any(each.undefined)), summary).y;
            summary.z += total(each.visible);
            scores = rotated(scores, each.values);
            key += 4;
            if key >= first + tile {
                break;
            }
        }
        let peaks: vec4<f32> = largest_of(scores);
        let peak: f32 = max(summary.x, max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)));
        let decay: f32 = exp(summary.x - peak);
        summary = vec4<f32>(peak, summary.y * decay, summary.z, 0.0);
        key = first;
        loop {
            scores = rotated(scores, exp(scores[0] - peak));
            summary.y += total(scores[3]);
            key += 4;
            if key >= first + tile {
                break;
            }
        }

        let done: bool = first + tile >= span.end;
        let factor: vec4<f32> = select(ONE, normaliser(summary), done && whole);
        var quad: i32 = task.first.z;
        loop {
            var sum: vec4<f32> = select(y[y_at + quad] * decay, ZERO, first == span.begin);
            key = first;
            loop {
                let at: vec4<i32> = task.origin.w + quad + min(key + LANE, last_key) * strides.y;
                let real: vec4<bool> = key + LANE < vec4<i32>(span.end);
                let four: mat4x4<f32> = mat4x4<f32>(
                    select(ZERO, values[at.x], real.x),
                    select(ZERO, values[at.y], real.y),
                    select(ZERO, values[at.z], real.z),
                    select(ZERO, values[at.w], real.w),
                );
                sum = add_columns(sum, four, scores[0]);
                scores = rotated(scores, scores[0]);
                key += 4;
                if key >= first + tile {
                    break;
                }
            }
            if has_row {
                y[y_at + quad] = sum * factor;
            }
            quad++;
            if quad >= end_quad {
                break;
            }
        }
        first += tile;
        if done {
            break;
        }
    }
    if has_row && !whole && task.first.z == 0 {
        y[y_at + params.quads] = summary;
    }
}
