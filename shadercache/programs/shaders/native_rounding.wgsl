// What stands in for rounding.wgsl on a software driver, whose processor rounds correctly itself.
fn quotient(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
    return a / b;
}

fn square_root(x: vec4<f32>) -> vec4<f32> {
    // WGSL rejects a constant expression that gives NaN.
    let nan: vec4<f32> = bitcast<vec4<f32>>(bitcast<vec4<u32>>(x) | vec4<u32>(0x7fc00000u));
    return select(sqrt(x), nan, x < ZERO);
}
