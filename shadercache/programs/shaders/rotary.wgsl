// Rotates pairs of elements. In each array, the second of a pair is `partner` after the first.
fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    let step: vec4<i32> = params.step;
    let partner: vec4<i32> = params.partner;
    var first: vec4<i32> = way.at;
    for (var left: i32 = way.count; left > 0; left--) {
        let second: vec4<i32> = first + partner;
        let real: f32 = x[first.y];
        let imaginary: f32 = x[second.y];
        y[first.x] = real * cosines[first.z] - imaginary * sines[first.w];
        y[second.x] = imaginary * cosines[second.z] + real * sines[second.w];
        first += step;
    }
}
