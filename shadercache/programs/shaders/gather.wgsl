fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    let step: vec4<i32> = params.step;
    let extent: i32 = params.extent;
    let stride: i32 = params.stride;
    // A table that a product also reads lies in panels of 16 rows.
    let panel_gap: i32 = params.panel_gap;
    var at: vec4<i32> = way.at;
    for (var left: i32 = way.count; left > 0; left--) {
        let index: i32 = checked(indices[at.z], extent);
        y[at.x] = x[at.y + index * stride + (index >> 4u) * panel_gap];
        at += step;
    }
}
