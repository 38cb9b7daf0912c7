// MaxPool's second output: where each maximum first occurs. Every channel is an image here.
// A long window takes several launches, so a place that is no longer -1 is left alone.
fn run(group: i32, lane: i32) {
    let at: i32 = group * LANES + lane;
    let place: vec4<i32> = place_of(at, params.output_size);
    if place.w >= params.output_size.w {
        return;
    }
    let wanted: vec4<f32> = vec4<f32>(maxima[at]);
    let corner: vec4<i32> = place * params.stride + params.first_tap;
    var found: i32 = -1;
    if params.has_residual != 0 {
        found = y[at];
    }
    var tap: vec4<i32> = vec4<i32>(0);
    while found < 0 && tap.w == 0 {
        let source: vec4<i32> = corner + tap * params.dilation;
        if all(within(source, params.input_size)) {
            let value: vec4<f32> = vec4<f32>(x[offset_of(source, params.x_strides)]);
            if is_nan(value).x || (value.x == wanted.x && !is_nan(wanted).x) {
                found = offset_of(source, params.index_strides);
            }
        }
        tap = next_tap(tap, params.taps);
    }
    y[at] = found;
}
