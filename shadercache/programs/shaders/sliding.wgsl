// The core of depthwise convolution and pooling. A thread computes four channels of four
// neighbours in a line. Taps that lie one stride apart read the same inputs, shifted by one output,
// so each such `phase` of the window slides over its inputs and loads each once.

fn load(line_at: i32, column: i32, stride: i32, width: i32, outside: vec4<f32>) -> vec4<f32> {
    let inside: bool = bitcast<u32>(column) < bitcast<u32>(width);
    return select(outside, x[select(0, line_at + column * stride, inside)], inside);
}

fn run(group: i32, lane: i32) {
    // A GPU wants neighbouring lanes on neighbouring channels. llvmpipe wants them on one weight.
    let across: bool = LANES_ACROSS_CHANNELS != 0;
    let unit: i32 = select(group, group * LANES + lane, across);
    let block: i32 = divide(unit, params.channels);
    let channel: i32 = unit - block * params.channels;
    let strip: i32 = select(block * LANES + lane, block, across);
    let output_size: vec4<i32> = params.output_size;
    let strips: vec4<i32> = vec4<i32>((output_size.x + 3) >> 2u, output_size.yzw);
    let place: vec4<i32> = place_of(strip, strips) * vec4<i32>(4, 1, 1, 1);

    let size: vec4<i32> = params.input_size;
    let dilation: vec4<i32> = params.dilation;
    let x_strides: vec4<i32> = params.x_strides;
    let weight_strides: vec4<i32> = params.weight_strides;
    let stride: i32 = params.stride.x;
    let taps: i32 = params.taps.x;
    let phases: vec4<i32> = vec4<i32>(params.phases, params.taps.yzw);
    let origin: vec4<i32> = params.origin + channel;
    let corner: vec4<i32> = place * params.stride + params.first_tap;
    let method: Method = read_method(origin.w);
    let outside: vec4<f32> = method.outside;

    var sums: mat4x4<f32> = mat4x4<f32>(method.start, method.start, method.start, method.start);
    var phase: vec4<i32> = vec4<i32>(0);
    loop {
        let start: vec4<i32> = corner + phase * dilation;
        let line_at: i32 = origin.y + offset_of(vec4<i32>(0, start.yzw), x_strides);
        let width: i32 = select(0, size.x, all(within(start, size).yzw));
        var x0: vec4<f32> = load(line_at, start.x, x_strides.x, width, outside);
        var x1: vec4<f32> = load(line_at, start.x + stride, x_strides.x, width, outside);
        var x2: vec4<f32> = load(line_at, start.x + 2 * stride, x_strides.x, width, outside);
        var column: i32 = start.x + 3 * stride;
        var tap: vec4<i32> = phase;
        loop {
            let x3: vec4<f32> = load(line_at, column, x_strides.x, width, outside);
            let weight_at: i32 = origin.z + offset_of(tap, weight_strides);
            sums = accumulate(method, sums, mat4x4<f32>(x0, x1, x2, x3), weight_at);
            x0 = x1; x1 = x2; x2 = x3;
            column += stride;
            tap.x += phases.x;
            if tap.x >= taps {
                break;
            }
        }
        phase = next_tap(phase, phases);
        if phase.w > 0 {
            break;
        }
    }

    if place.w >= output_size.w {
        return;
    }
    let y_strides: vec4<i32> = params.y_strides;
    let end: i32 = min(place.x + 4, output_size.x);
    var next: vec4<i32> = place;
    loop {
        finish(method, origin.x + offset_of(next, y_strides), next, sums[0]);
        sums = mat4x4<f32>(sums[1], sums[2], sums[3], sums[3]);
        next.x++;
        if next.x >= end {
            break;
        }
    }
}
