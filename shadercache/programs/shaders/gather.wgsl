fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    let step: vec4<i32> = params.step;
    let extent: i32 = params.extent;
    let stride: i32 = params.stride;
    var at: vec4<i32> = way.at;
    for (var left: i32 = way.count; left > 0; left--) {
        y[at.x] = x[at.y + checked(indices[at.z], extent) * stride];
        at += step;
    }
}
