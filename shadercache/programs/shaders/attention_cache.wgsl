// Appends new tokens to a key-value cache, and rotates them by their positions. With no past it only
// rotates, as queries need. A thread makes a run of one row's columns.
fn offset(place: vec4<i32>, strides: vec4<i32>) -> i32 {
    let each: vec4<i32> = place * strides;
    return each.x + each.y + each.z + each.w;
}

fn run(group: i32, lane: i32) {
    var rest: i32 = group * LANES + lane;
    var place: vec4<i32>;
    for (var axis: i32 = 0; axis < 3; axis++) {
        let outer: i32 = divide(rest, params.extents[axis]);
        place = vec4<i32>(place.yzw, rest - outer * params.extents[axis]);
        rest = outer;
    }
    if rest >= params.extents.w {
        return;
    }
    // The first column, the row, the head and the sequence.
    place = vec4<i32>(place.y * params.run, place.zw, rest);

    let last: i32 = lengths[params.origins.z + place.w * params.length_stride];
    let safe: i32 = clamp(last, params.least_last, params.most_last);
    if safe != last {
        fault(params.fault);
    }
    let earlier: i32 = select(safe + 1 - params.tokens, 0, params.starts_empty != 0);
    let token: i32 = place.y - select(0, earlier, params.has_past != 0);
    let y_at: i32 = offset(place, params.y_strides);
    let count: i32 = min(params.run, params.width - place.x);
    if token < 0 || token >= params.tokens {
        let past_at: i32 = params.origins.y + offset(place, params.past_strides);
        for (var column: i32 = 0; column < count; column++) {
            var kept: f32 = 0.0;
            if token < 0 {
                kept = past[past_at + column * params.past_strides.x];
            }
            y[y_at + column] = kept;
        }
        return;
    }

    let x_at: i32 = params.origins.x + offset(vec4<i32>(0, token, place.zw), params.x_strides);
    let pairs: i32 = params.pairs;
    let interleaved: bool = params.interleaved != 0;
    for (var column: i32 = place.x; column < place.x + count; column++) {
        var value: f32 = x[x_at + column * params.x_strides.x];
        if column < 2 * pairs {
            let second: bool = select(column >= pairs, (column & 1) == 1, interleaved);
            let pair: i32 = select(column - select(0, pairs, second), column >> 1u, interleaved);
            let partner: i32 = column + select(1, -1, second) * select(pairs, 1, interleaved);
            let angle: i32 = (earlier + token) * pairs + pair;
            let turned: f32 = x[x_at + partner * params.x_strides.x] * sines[angle];
            value = value * cosines[angle] + select(-turned, turned, second);
        }
        y[y_at + column - place.x] = value;
    }
}
