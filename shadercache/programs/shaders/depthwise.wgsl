// The hooks of sliding.wgsl for a convolution with one filter for each channel.
struct Method {
    start: vec4<f32>,
    outside: vec4<f32>,
    epilogue: Epilogue,
}

fn read_method(bias_offset: i32) -> Method {
    let epilogue: Epilogue = read_epilogue();
    return Method(bias_at(epilogue, bias_offset), ZERO, epilogue);
}

fn read_weight(at: i32) -> vec4<f32> {
    return weights[at];
}

fn accumulate(method: Method, sum: vec4<f32>, x: vec4<f32>, weight: vec4<f32>) -> vec4<f32> {
    return fma(x, weight, sum);
}

fn finish(method: Method, at: i32, place: vec4<i32>, sum: vec4<f32>) {
    store(method.epilogue, at, sum);
}
