// The core of depthwise convolution and pooling. A thread computes four channels of STRIP
// neighbours in a line. Taps that lie one stride apart read the same inputs, shifted by one output,
// so each such `phase` of the window slides over its inputs and loads each once.
const LAST: i32 = STRIP - 1;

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
    let strips: vec4<i32> = vec4<i32>(divide(output_size.x + LAST, STRIP), output_size.yzw);
    let place: vec4<i32> = place_of(strip, strips) * vec4<i32>(STRIP, 1, 1, 1);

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

    // The loops over a strip are unrolled, so these stay in registers.
    var sums: array<vec4<f32>, STRIP>;
    var inputs: array<vec4<f32>, STRIP>;
    for (var i: i32 = 0; i < STRIP; i++) {
        sums[i] = method.start;
    }
    var phase: vec4<i32> = vec4<i32>(0);
    loop {
        let start: vec4<i32> = corner + phase * dilation;
        let line_at: i32 = origin.y + offset_of(vec4<i32>(0, start.yzw), x_strides);
        let weights_at: i32 = origin.z + offset_of(vec4<i32>(0, phase.yzw), weight_strides);
        let width: i32 = select(0, size.x, all(within(start, size).yzw));
        for (var i: i32 = 0; i < LAST; i++) {
            inputs[i] = load(line_at, start.x + i * stride, x_strides.x, width, outside);
        }
        var column: i32 = start.x + LAST * stride;
        var tap: i32 = phase.x;
        loop {
            inputs[LAST] = load(line_at, column, x_strides.x, width, outside);
            let weight: vec4<f32> = read_weight(weights_at + tap * weight_strides.x);
            for (var i: i32 = 0; i < STRIP; i++) {
                sums[i] = accumulate(method, sums[i], inputs[i], weight);
                inputs[i] = inputs[min(i + 1, LAST)];
            }
            column += stride;
            tap += phases.x;
            if tap >= taps {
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
    let end: i32 = min(place.x + STRIP, output_size.x);
    var next: vec4<i32> = place;
    loop {
        finish(method, origin.x + offset_of(next, y_strides), next, sums[0]);
        for (var i: i32 = 0; i < LAST; i++) {
            sums[i] = sums[i + 1];
        }
        next.x++;
        if next.x >= end {
            break;
        }
    }
}
