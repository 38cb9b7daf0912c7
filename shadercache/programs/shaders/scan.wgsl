// Combines the elements of one chunk of a line in turn, and stores each running result. With an
// output stride of 0, the last one stays. A later chunk may start from the `totals` before it.
fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    if way.count <= 0 {
        return;
    }
    let opcode: i32 = params.opcode;
    let step: vec4<i32> = params.along;
    var at: vec4<i32> = way.at;
    var result: u32 = x[at.y];
    if params.has_totals != 0 && at.z > 0 {
        result = combine(opcode, totals[at.w], result);
    }
    y[at.x] = result;
    for (var left: i32 = min(params.chunk, params.extent - at.z); left > 1; left--) {
        at += step;
        result = combine(opcode, result, x[at.y]);
        y[at.x] = result;
    }
}
