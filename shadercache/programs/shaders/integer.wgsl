// Integer operators. A narrow type wraps within its own bits. int64 is held in 32 bits (`wide`),
// so a result that needs more is a fault.
const OPERANDS: i32 = 2;
alias Vector = vec4<T>;
const NONE: Vector = Vector(0);
const UNIT: Vector = Vector(1);

fn power(a: Vector, b: Vector) -> Vector {
    var y: Vector = UNIT;
    var square: Vector = a;
    var bits: vec4<u32> = bitcast<vec4<u32>>(b);
    while any(bits != vec4<u32>(0u)) {
        y = select(y, y * square, (bits & vec4<u32>(1u)) != vec4<u32>(0u));
        square *= square;
        bits >>= vec4<u32>(1u);
    }
    return select(y, NONE, (b < NONE) & (abs(vec4<f32>(a)) > ONE));
}

// A processor traps on a division by zero, and on the lowest integer divided by -1.
fn quotient(a: Vector, b: Vector) -> Vector {
    let minus_one: vec4<bool> = (b < NONE) & (b == ~NONE);
    return select(a / select(b, UNIT, (b == NONE) | minus_one), NONE - a, minus_one);
}

fn modulo(rest: Vector, b: Vector) -> Vector {
    return select(rest, rest + b, (rest != NONE) & ((rest ^ b) < NONE));
}

// Whether `y` is far from the same operation done in floats.
fn wrapped(y: Vector, estimate: vec4<f32>) -> vec4<bool> {
    return abs(estimate - vec4<f32>(y)) > vec4<f32>(1e9);
}

fn apply(operation: Operation, a: Vector, b: Vector, c: Vector, valid: i32) -> Vector {
    let p: vec4<f32> = vec4<f32>(a);
    let q: vec4<f32> = vec4<f32>(b);
    let places: vec4<u32> = min(bitcast<vec4<u32>>(b), vec4<u32>(31u));
    let too_far: vec4<bool> = bitcast<vec4<u32>>(b) > vec4<u32>(31u);
    var y: Vector = a;
    var lost: vec4<bool> = vec4<bool>(false);
    var undefined: vec4<bool> = vec4<bool>(false);
    // A division goes lane by lane, so its three users share one copy of it.
    var ratio: Vector = NONE;
    if operation.opcode == Div || operation.opcode == Mod || operation.opcode == Remainder {
        ratio = quotient(a, b);
        undefined = b == NONE;
    }
    switch operation.opcode {
        case Abs: { y = select(a, NONE - a, a < NONE); lost = y < NONE; }
        case Add: { y = a + b; lost = wrapped(y, p + q); }
        case BitwiseAnd: { y = a & b; }
        case BitwiseNot: { y = ~a; }
        case BitwiseOr: { y = a | b; }
        case BitwiseXor: { y = a ^ b; }
        case Div: { y = ratio; lost = wrapped(y, p / q); }
        case Index: { y = select(a, a + b, a < NONE); undefined = (y < NONE) | (y >= b); }
        case Max: { y = max(a, b); }
        case Min: { y = min(a, b); }
        case Mod: { y = modulo(a - b * ratio, b); }
        case Mul: { y = a * b; lost = wrapped(y, p * q); }
        case Neg: { y = NONE - a; lost = wrapped(y, -p); }
        case Pow: { y = power(a, b); lost = q * log2(max(abs(p), ONE)) > vec4<f32>(30.9999); }
        case PRelu: { y = select(a, a * b, a < NONE); lost = (a < NONE) & wrapped(y, p * q); }
        case Remainder: { y = a - b * ratio; }
        case ShiftLeft: {
            y = select(a << places, NONE, too_far);
            lost = (q >= ZERO) & (q < vec4<f32>(64.0)) & wrapped(y, p * exp2(q));
        }
        case ShiftRight: { y = (a >> places) >> vec4<u32>(too_far); }
        case Sign: { y = Vector(a > NONE) - Vector(a < NONE); }
        case Sub: { y = a - b; lost = wrapped(y, p - q); }
        default: {}
    }
    if any((undefined | (lost & vec4<bool>(operation.wide))) & (LANE < vec4<i32>(valid))) {
        fault(params.fault);
    }
    let spare: vec4<u32> = vec4<u32>(operation.spare_bits);
    return (y << spare) >> spare;
}
