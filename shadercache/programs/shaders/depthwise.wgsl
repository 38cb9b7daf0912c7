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

fn accumulate(method: Method, sums: mat4x4<f32>, x: mat4x4<f32>, weight_at: i32) -> mat4x4<f32> {
    let w: vec4<f32> = weights[weight_at];
    return sums + mat4x4<f32>(x[0] * w, x[1] * w, x[2] * w, x[3] * w);
}

fn finish(method: Method, at: i32, place: vec4<i32>, sum: vec4<f32>) {
    store(method.epilogue, at, sum);
}
