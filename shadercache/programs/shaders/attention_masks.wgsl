// From products of queries and keys to scores, four at a time.

// The parameters, read once: a software driver would read them again in every turn of a loop.
struct Masks {
    scale: f32,
    soft_cap: f32,
    fill: f32,
    fill_where: u32,
    filling: i32,
    has_bias: bool,
    skips: bool,
    key_strides: vec2<i32>,
    keys_before: i32,
    keys_after: i32,
}

// Where each row starts in the two masks, and its position among the keys.
struct MaskRows {
    bias_at: vec4<i32>,
    condition_at: vec4<i32>,
    position: vec4<i32>,
}

struct Scores {
    values: vec4<f32>,
    // One where the masks leave the key visible, and otherwise zero.
    visible: vec4<f32>,
    // Where the score was NaN or +infinity. Its value is then -infinity, so that it spoils nothing
    // but the row's sum, and the row can still be zeroed.
    undefined: vec4<bool>,
}

fn read_masks() -> Masks {
    return Masks(
        params.scale,
        params.soft_cap,
        params.fill,
        params.fill_where,
        params.filling,
        params.has_bias != 0,
        params.skips != 0,
        params.key_strides.zw,
        params.keys_before,
        params.keys_after,
    );
}

fn mask_rows_of(task: Task, span: Span, rows: Rows) -> MaskRows {
    return MaskRows(
        task.mask_origin.x + offsets(rows, 2),
        task.mask_origin.y + offsets(rows, 3),
        span.position + rows.query,
    );
}

fn masked_scores(
    products: vec4<f32>, masks: Masks, rows: MaskRows, which: vec4<i32>, end: i32,
) -> Scores {
    let key: vec4<i32> = max(min(which, vec4<i32>(end - 1)), vec4<i32>(0));
    var scores: vec4<f32> = products * masks.scale;
    if masks.soft_cap != 0.0 {
        scores = masks.soft_cap * hyperbolic_tangent(scores / masks.soft_cap);
    }
    var addend: vec4<f32> = ZERO;
    if masks.has_bias {
        let at: vec4<i32> = rows.bias_at + key * masks.key_strides.x;
        addend = vec4<f32>(bias[at.x], bias[at.y], bias[at.z], bias[at.w]);
    }
    if masks.filling != 0 {
        let at: vec4<i32> = rows.condition_at + key * masks.key_strides.y;
        let flags: vec4<u32> =
            vec4<u32>(condition[at.x], condition[at.y], condition[at.z], condition[at.w]);
        let filled: vec4<bool> = (flags != vec4<u32>(0u)) == vec4<bool>(masks.fill_where != 0u);
        let fill: vec4<f32> = vec4<f32>(masks.fill);
        switch masks.filling {
            case BeforeBias: { scores = select(scores, fill, filled); }
            case AfterBias: {
                scores = select(scores, fill, filled);
                addend = select(addend, ZERO, filled);
            }
            case Added: { addend = select(addend, addend + fill, filled); }
            default: {}
        }
    }
    scores += addend;
    let ahead: vec4<i32> = which - rows.position;
    let absent: vec4<bool> = which >= vec4<i32>(end);
    let outside: vec4<bool> =
        absent | (ahead > vec4<i32>(masks.keys_after)) | (-ahead > vec4<i32>(masks.keys_before));
    let hidden: vec4<bool> = outside | (is_infinite(addend) & (addend < ZERO));
    // Adding -infinity, unlike skipping the key, leaves a score that is not finite undefined.
    let undefined: vec4<bool> = (is_nan(scores) | (is_infinite(scores) & (scores > ZERO)))
        & !select(absent, outside, masks.skips);
    return Scores(
        select(scores, -infinity(), outside | undefined), select(ONE, ZERO, hidden), undefined,
    );
}
