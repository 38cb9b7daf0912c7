// Writes updates to where their indices say. Updates that may meet there are one thread's steps.
fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    let opcode: i32 = params.opcode;
    let step: vec4<i32> = params.step;
    var at: vec4<i32> = way.at;
    for (var left: i32 = way.count; left > 0; left--) {
        let place: i32 = at.x + checked(indices[at.z], params.extent) * params.stride;
        y[place] = combine(opcode, y[place], updates[at.y]);
        at += step;
    }
}
