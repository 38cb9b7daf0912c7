// Resizes along one axis: each result is a weighted sum of the inputs that a table names.
fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    let step: vec4<i32> = params.step;
    let taps: i32 = params.taps;
    let stride: i32 = params.stride;
    var at: vec4<i32> = way.at;
    for (var left: i32 = way.count; left > 0; left--) {
        var sum: vec4<f32> = vec4<f32>(0.0);
        var tap: i32 = at.z;
        loop {
            sum += weights[tap] * x[(at.y + sources[tap] * stride) >> 2u];
            tap++;
            if tap >= at.z + taps {
                break;
            }
        }
        y[at.x >> 2u] = sum;
        at += step;
    }
}
