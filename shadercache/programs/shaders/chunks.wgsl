// Reduces one chunk of one axis, four elements at a time. Normally those are four results. When the
// reduced axis is the innermost (`across_lanes`) they are parts of one, which is stored four times.
fn run(group: i32, lane: i32) {
    let seat: Seat = seat_of(group, lane, params.team, params.spacing);
    let way: Run = walk(seat.task);
    let opcode: i32 = params.opcode;
    let stride: i32 = params.stride;
    let identity: vec4<f32> = vec4<f32>(params.identity);
    let across: bool = params.across_lanes != 0;
    let lanes: vec4<i32> = select(vec4<i32>(0), LANE, across);
    let at_once: i32 = select(1, 4, across);
    // A lane past the last task has no elements, but stays for the barriers.
    let length: i32 = select(0, min(params.chunk, params.extent - way.at.z), way.count > 0);

    var result: vec4<f32> = identity;
    var at: i32 = way.at.y + seat.member * stride;
    var left: i32 = length - seat.member * at_once;
    loop {
        let value: vec4<f32> = x[select(0, at >> 2u, left > 0)];
        result = combine(opcode, result, select(identity, value, lanes < vec4<i32>(left)));
        at += seat.members * stride;
        left -= seat.members * at_once;
        if left <= 0 {
            break;
        }
    }
    result = merge_team(result, lane, params.team, params.spacing);
    if across {
        result = combine(opcode, result, result.zwxy);
        result = combine(opcode, result, result.yxwz);
    }
    if way.count > 0 && seat.member == 0 {
        y[way.at.x >> 2u] = result / params.divisor;
    }
}
