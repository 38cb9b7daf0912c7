// Two parts side by side. The walk's last offset is the position along the axis that joins them.
fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    let at: vec4<i32> = way.at;
    if (way.count <= 0) {
        return;
    }
    if (at.w < params.boundary) {
        y[at.x] = first[at.y];
    } else {
        y[at.x] = second[at.z - params.boundary * params.stride];
    }
}
