// Converts between element types. The opcode names the target, and `kind` the type that came.
const OPERANDS: i32 = 1;
alias Vector = vec4<u32>;

// The whole part of a float, from its bits: llvmpipe's own conversion goes lane by lane, and is
// slow to compile. It stops at the lowest i32 and at the highest u32.
fn truncated(bits: Vector) -> Vector {
    let exponent: Vector = (bits >> Vector(23u)) & Vector(0xffu);
    let digits: Vector = (bits << Vector(8u)) | Vector(0x80000000u);
    var size: Vector = digits >> ((158u - exponent) & Vector(31u));
    size = select(size, Vector(0u), exponent < Vector(127u));
    size = select(size, Vector(0xffffffffu), exponent > Vector(158u));
    return select(size, 0u - min(size, Vector(0x80000000u)), bits >= Vector(0x80000000u));
}

fn apply(operation: Operation, a: Vector, b: Vector, c: Vector, valid: i32) -> Vector {
    var real: vec4<f32> = vec4<f32>(bitcast<vec4<i32>>(a));
    var whole: Vector = a;
    var fits: vec4<bool> = vec4<bool>(true);
    if operation.kind == Float {
        real = bitcast<vec4<f32>>(a);
        whole = truncated(a);
        let limit: vec4<f32> = vec4<f32>(2147483648.0);
        // ONNX leaves infinity and NaN undefined. T5 casts log(0), adds to it, and then drops it,
        // so they give a number that is very negative, as on x86, but has room to move.
        let finite: vec4<bool> = (a & Vector(0x7f800000u)) != Vector(0x7f800000u);
        whole = select(Vector(0xc0000000u), whole, finite);
        fits = ((real >= -limit) & (real < limit)) | !finite;
    } else if operation.kind == Unsigned {
        real = vec4<f32>(a);
        fits = a < Vector(0x80000000u);
    }
    if operation.wide && any(!fits & (LANE < vec4<i32>(valid))) {
        fault(params.fault);
    }
    let spare: Vector = Vector(operation.spare_bits);
    var y: Vector = whole;
    switch operation.opcode {
        case Float: { y = bitcast<Vector>(real); }
        case Signed: { y = bitcast<Vector>(bitcast<vec4<i32>>(whole << spare) >> spare); }
        case Unsigned: { y = (whole << spare) >> spare; }
        case Bool: { y = Vector((real != ZERO) | is_nan(real)); }
        default: {}
    }
    return y;
}
