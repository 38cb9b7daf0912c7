// Combines two words of any kind, for the kernels that go through elements one at a time.
fn arithmetic(a: u32, b: u32, multiply: bool) -> u32 {
    if params.kind == Float {
        let p: f32 = bitcast<f32>(a);
        let q: f32 = bitcast<f32>(b);
        return bitcast<u32>(select(p + q, p * q, multiply));
    }
    let y: u32 = select(a + b, a * b, multiply);
    let p: f32 = f32(bitcast<i32>(a));
    let q: f32 = f32(bitcast<i32>(b));
    if params.wide != 0 && abs(select(p + q, p * q, multiply) - f32(bitcast<i32>(y))) > 1e9 {
        fault(params.overflow);
    }
    let spare: u32 = params.spare_bits;
    let extended: u32 = bitcast<u32>(bitcast<i32>(y << spare) >> spare);
    return select((y << spare) >> spare, extended, params.kind == Signed);
}

// A NaN wins both the maximum and the minimum.
fn extreme(a: u32, b: u32, largest: bool) -> u32 {
    let order: vec4<u32> = ranks(vec4<u32>(a, b, 0u, 0u), params.kind);
    let has_nan: bool = params.kind == Float && max(order.x, order.y) == NAN_RANK.x;
    return select(select(a, b, order.y < order.x), select(a, b, order.y > order.x), largest || has_nan);
}

fn combine(opcode: i32, a: u32, b: u32) -> u32 {
    var y: u32 = b;
    switch opcode {
        case Last: { y = b; }
        case Sum: { y = arithmetic(a, b, false); }
        case Prod: { y = arithmetic(a, b, true); }
        case Max: { y = extreme(a, b, true); }
        case Min: { y = extreme(a, b, false); }
        default: {}
    }
    return y;
}
