fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    let step: vec4<i32> = params.step;
    let extent: i32 = params.extent;
    let stride: i32 = params.stride;
    var at: vec4<i32> = way.at;
    var stray: bool = false;
    for (var left: i32 = way.count; left > 0; left--) {
        let given: i32 = indices[at.z];
        let index: i32 = select(given, given + extent, given < 0);
        let safe: i32 = clamp(index, 0, extent - 1);
        stray = stray || safe != index;
        y[at.x] = x[at.y + safe * stride];
        at += step;
    }
    if stray {
        fault();
    }
}
