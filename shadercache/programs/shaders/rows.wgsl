// The core of the operators that summarise a row and then rewrite it. A thread takes one chunk of a
// row. If a row has several, a first launch only summarises each, and a second merges those.
fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    if way.count <= 0 {
        return;
    }
    let y_at: i32 = way.at.x >> 2u;
    let x_at: i32 = way.at.y >> 2u;
    let first_column: i32 = way.at.z;
    let width: i32 = min(params.chunk, params.width - first_column);

    var summary: vec4<f32> = ZERO;
    if params.chunks == 1 || params.only_summarise != 0 {
        summary = summarise(x_at, width);
    } else {
        let summaries_at: i32 = way.at.w >> 2u;
        summary = summaries[summaries_at];
        for (var chunk: i32 = 1; chunk < params.chunks; chunk++) {
            summary = merge(summary, summaries[summaries_at + chunk]);
        }
    }
    if params.only_summarise != 0 {
        y[y_at] = summary;
        return;
    }
    for (var quad: i32 = 0; 4 * quad < width; quad++) {
        y[y_at + quad] = rewrite(x[x_at + quad], summary, (first_column >> 2u) + quad);
    }
}
