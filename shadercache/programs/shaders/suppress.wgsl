// Greedy suppression of overlapping boxes, which come in order of score. The boxes from `first` to
// `end` are a block. One launch settles the block, with a thread for each class of each image. In
// the next, each later box has a thread, which tests it against the block's survivors.
fn corners(at: i32) -> vec4<f32> {
    let box: vec4<f32> = boxes[at];
    if params.centred != 0 {
        return box.xyxy + box.zwzw * vec4<f32>(-0.5, -0.5, 0.5, 0.5);
    }
    return vec4<f32>(min(box.xy, box.zw), max(box.xy, box.zw));
}

fn area(box: vec4<f32>) -> f32 {
    return max(box.z - box.x, 0.0) * max(box.w - box.y, 0.0);
}

fn overlap(a: vec4<f32>, b: vec4<f32>) -> bool {
    let both: f32 = area(vec4<f32>(max(a.xy, b.xy), min(a.zw, b.zw)));
    let either: f32 = area(a) + area(b) - both;
    return both > 0.0 && quotient(vec4<f32>(both), vec4<f32>(either)).x > threshold[0];
}

// `at` is where the line's ranks start, where its image's boxes start, and the thread's first rank.
fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    let at: vec4<i32> = way.at;
    let end: i32 = select(0, at.z + params.ranks, way.count > 0);
    for (var rank: i32 = at.z; rank < end; rank++) {
        var alive: bool = kept[at.x + rank] != 0u;
        let mine: vec4<f32> = corners(at.y + order[at.x + rank]);
        for (var rival: i32 = params.first; alive && rival < min(rank, params.end); rival++) {
            if kept[at.x + rival] != 0u {
                alive = !overlap(mine, corners(at.y + order[at.x + rival]));
            }
        }
        kept[at.x + rank] = u32(alive);
    }
}
