// Where the keys were cut into parts, each part leaves its rows, followed by their summaries.
// A second launch has those in place of the queries, and a workgroup of it merges one row.
fn merge_parts(task: Task, lane: i32) {
    let rows: Rows = rows_at(vec4<i32>(task.first.x));
    let quad: i32 = task.first.z + lane;
    if quad >= params.quads {
        return;
    }
    var weighted: vec4<f32> = ZERO;
    var merged: vec4<f32> = vec4<f32>(LOWEST, 0.0, 0.0, 0.0);
    for (var part: i32 = 0; part < params.parts; part++) {
        let at: i32 = task.origin.y + offsets(rows, 1).x + part * params.part_stride;
        let summary: vec4<f32> = queries[at + params.quads];
        let peak: f32 = max(merged.x, summary.x);
        let old: f32 = exp(merged.x - peak);
        let added: f32 = exp(summary.x - peak);
        weighted = weighted * old + queries[at + quad] * added;
        merged = vec4<f32>(peak, merged.y * old + summary.y * added, merged.z + summary.z, 0.0);
    }
    y[task.origin.x + offsets(rows, 0).x + quad] = weighted * normaliser(merged);
}

fn run(group: i32, lane: i32) {
    let task: Task = task_of(group);
    if params.merges != 0 {
        merge_parts(task, lane);
    } else {
        attend(task, lane);
    }
}
