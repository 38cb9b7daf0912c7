// Reduces one chunk of one axis, four elements at a time. Normally those are four results. When the
// reduced axis is the innermost (`across_lanes`) they are parts of one, which is stored four times.
fn run(group: i32, lane: i32) {
    let index: ThreadIndex = thread_index(group, lane, params.group_size, params.spacing);
    let way: Run = walk(index.task);
    let opcode: i32 = params.opcode;
    let stride: i32 = params.stride;
    let identity: vec4<f32> = vec4<f32>(params.identity);
    let across: bool = params.across_lanes != 0;
    let lanes: vec4<i32> = select(vec4<i32>(0), LANE, across);
    let at_once: i32 = select(1, 4, across);
    // A lane past the last task has no elements, but stays for the barriers.
    let length: i32 = select(0, min(params.chunk, params.extent - way.at.z), way.count > 0);

    var result: vec4<f32> = identity;
    var at: i32 = way.at.y + index.thread * stride;
    var left: i32 = length - index.thread * at_once;
    loop {
        let value: vec4<f32> = x[select(0, at >> 2u, left > 0)];
        result = combine(opcode, result, select(identity, value, lanes < vec4<i32>(left)));
        at += index.threads * stride;
        left -= index.threads * at_once;
        if left <= 0 {
            break;
        }
    }
    result = merge_thread_group(result, lane, params.group_size, params.spacing);
    if across {
        result = combine(opcode, result, result.zwxy);
        result = combine(opcode, result, result.yxwz);
    }
    if way.count > 0 && index.thread == 0 {
        if params.divisor != 1.0 {
            result = quotient(result, vec4<f32>(params.divisor));
        }
        y[way.at.x >> 2u] = result;
    }
}
