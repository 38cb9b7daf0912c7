// Integer operators. A narrow type wraps within its own bits. int64 is held in 32 bits (`wide`),
// so a result that needs more is a fault.
const OPERANDS: i32 = 2;
alias Vector = vec4<T>;

struct Operation {
    opcode: i32,
    spare_bits: u32,
    wide: bool,
}

fn read_operation() -> Operation {
    return Operation(params.opcode, params.spare_bits, params.wide != 0);
}

fn power(a: Vector, b: Vector) -> Vector {
    var y: Vector = Vector(1);
    var square: Vector = a;
    for (var bit: u32 = 0u; bit < 32u; bit++) {
        y = select(y, y * square, ((b >> vec4<u32>(bit)) & Vector(1)) != Vector(0));
        square *= square;
    }
    return select(y, Vector(0), (b < Vector(0)) & (abs(a) > Vector(1)));
}

fn apply(operation: Operation, a: Vector, b: Vector, c: Vector, valid: i32) -> Vector {
    let by_zero: vec4<bool> = b == Vector(0);
    let p: vec4<f32> = vec4<f32>(a);
    let q: vec4<f32> = vec4<f32>(b);
    var y: Vector = a;
    // The same operation in floats: it is far from `y` only if `y` wrapped.
    var estimate: vec4<f32> = p;
    switch operation.opcode {
        case Add: { y = a + b; estimate = p + q; }
        case Sub: { y = a - b; estimate = p - q; }
        case Mul: { y = a * b; estimate = p * q; }
        case Div: { y = a / select(b, Vector(1), by_zero); estimate = p / q; }
        case Pow: { y = power(a, b); estimate = select(pow(max(abs(p), vec4<f32>(1.0)), q), vec4<f32>(0.0), by_zero) * select(sign(vec4<f32>(y)), vec4<f32>(1.0), y == Vector(0)); }
        case Max: { y = max(a, b); estimate = max(p, q); }
        case Min: { y = min(a, b); estimate = min(p, q); }
        default: {}
    }
    let wrapped: vec4<bool> = abs(estimate - vec4<f32>(y)) > vec4<f32>(1e9);
    let wrong: vec4<bool> = wrapped & vec4<bool>(operation.wide) | by_zero & vec4<bool>(operation.opcode == Div);
    if any(wrong & (vec4<i32>(0, 1, 2, 3) < vec4<i32>(valid))) {
        fault();
    }
    let spare: vec4<u32> = vec4<u32>(operation.spare_bits);
    return (y << spare) >> spare;
}
