// Reduces one chunk of one axis, four elements at a time. Normally those are four results. When the
// reduced axis is the innermost (`across_lanes`) they are parts of one, which is stored four times.
fn combine(opcode: i32, a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
    var y: vec4<f32> = a;
    switch opcode {
        case Sum: { y = a + b; }
        case Max: { y = maximum(a, b); }
        case Min: { y = minimum(a, b); }
        case Prod: { y = a * b; }
        default: {}
    }
    return y;
}

fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    if way.count <= 0 {
        return;
    }
    let opcode: i32 = params.opcode;
    let stride: i32 = params.stride;
    let identity: vec4<f32> = vec4<f32>(params.identity);
    let across: bool = params.across_lanes != 0;
    let lanes: vec4<i32> = select(vec4<i32>(0), LANE, across);
    var result: vec4<f32> = identity;
    var at: i32 = way.at.y;
    var left: i32 = min(params.chunk, params.extent - way.at.z);
    loop {
        result = combine(opcode, result, select(identity, x[at >> 2u], lanes < vec4<i32>(left)));
        at += stride;
        left -= select(1, 4, across);
        if left <= 0 {
            break;
        }
    }
    if across {
        result = combine(opcode, result, result.zwxy);
        result = combine(opcode, result, result.yxwz);
    }
    y[way.at.x >> 2u] = result * params.scale;
}
