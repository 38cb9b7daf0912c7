// a / b, exactly, for a >= 0 and b > 0. Neither GPUs nor vector units divide integers in
// hardware, so this estimates in floats and corrects twice.
fn divide4(a: vec4<i32>, b: i32) -> vec4<i32> {
    let rough: vec4<i32> = vec4<i32>(vec4<f32>(a) / f32(b));
    let close: vec4<i32> = rough + vec4<i32>(floor(vec4<f32>(a - rough * b) / f32(b)));
    let rest: vec4<i32> = a - close * b;
    return close + vec4<i32>(rest >= vec4<i32>(b)) - vec4<i32>(rest < vec4<i32>(0));
}

fn divide(a: i32, b: i32) -> i32 {
    return divide4(vec4<i32>(a), b).x;
}
