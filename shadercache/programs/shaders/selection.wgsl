// The operators of three operands. They see words, so that their operands may differ in type.
const OPERANDS: i32 = 3;
alias Vector = vec4<u32>;

// `alpha` and `beta` are the ends of the integer type's range.
fn quantise(operation: Operation, x: vec4<f32>, scale: vec4<f32>, zero: vec4<f32>) -> Vector {
    let steps: vec4<f32> = round(quotient(x, scale)) + zero;
    let clamped: vec4<f32> = clamp(steps, vec4<f32>(operation.alpha), vec4<f32>(operation.beta));
    return bitcast<Vector>(vec4<i32>(clamped));
}

fn apply(operation: Operation, a: Vector, b: Vector, c: Vector, valid: i32) -> Vector {
    let scale: vec4<f32> = bitcast<vec4<f32>>(b);
    let zero: vec4<f32> = bitcast<vec4<f32>>(c);
    var y: Vector = a;
    switch operation.opcode {
        case Dequantize: { y = bitcast<Vector>((vec4<f32>(bitcast<vec4<i32>>(a)) - zero) * scale); }
        case Quantize: { y = quantise(operation, bitcast<vec4<f32>>(a), scale, zero); }
        case Where: { y = select(b, c, a == Vector(0u)); }
        default: {}
    }
    return y;
}
