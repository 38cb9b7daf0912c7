// Powers and remainders of floats.
const OPERANDS: i32 = 2;

// Multiplying out keeps a power exact where it can be: 5 to the 4th is 625, and not just below.
fn small_power(base: Vector, exponent: vec4<u32>) -> Vector {
    let square: Vector = base * base;
    let fourth: Vector = square * square;
    let eighth: Vector = fourth * fourth;
    let none: vec4<u32> = vec4<u32>(0u);
    return select(base, ONE, (exponent & vec4<u32>(1u)) == none)
        * select(square, ONE, (exponent & vec4<u32>(2u)) == none)
        * select(fourth, ONE, (exponent & vec4<u32>(4u)) == none)
        * select(eighth, ONE, (exponent & vec4<u32>(8u)) == none)
        * select(eighth * eighth, ONE, (exponent & vec4<u32>(16u)) == none);
}

// The built-in `pow` is undefined for a negative base, and for 0 to the power of 0.
fn power(a: Vector, b: Vector) -> Vector {
    let size: Vector = abs(a);
    let whole: vec4<bool> = floor(b) == b;
    let grows: vec4<bool> = ((size < ONE) & (b < ZERO)) | ((size > ONE) & (b > ZERO));
    let at_an_end: vec4<bool> = (size == ZERO) | is_infinite(size) | is_infinite(b);
    var y: Vector = select(exp(b * logarithm(size)), select(ZERO, infinity(), grows), at_an_end);
    y = select(y, square_root(size), b == Vector(0.5));
    let small: vec4<bool> = whole & (abs(b) < Vector(32.0));
    let product: Vector = small_power(size, vec4<u32>(min(abs(b), Vector(32.0))));
    y = select(y, product, small & (b > ZERO));
    let invertible: vec4<bool> = (product > Vector(1e-37)) & (product < Vector(1e37));
    y = select(y, quotient(ONE, product), small & (b < ZERO) & invertible);
    y = select(y, ONE, size == ONE);
    y = select(y, with_sign_of(a, y), whole & (floor(0.5 * b) != 0.5 * b));
    y = nan_where(((a < ZERO) & !is_infinite(a) & !whole) | is_nan(a) | is_nan(b), y);
    return select(y, ONE, ((b == ZERO) & !is_nan(b)) | ((a == ONE) & !is_nan(a)));
}

fn exponent_of(x: Vector) -> vec4<u32> {
    return max(bitcast<vec4<u32>>(abs(x)) >> vec4<u32>(23u), vec4<u32>(1u));
}

fn mantissa_of(x: Vector) -> vec4<u32> {
    return bitcast<vec4<u32>>(abs(x)) - ((exponent_of(x) - 1u) << vec4<u32>(23u));
}

// With the sign of `a`, and exact, by long division. a - b * trunc(a / b) loses all its digits
// when the quotient is large.
fn remainder(a: Vector, b: Vector) -> Vector {
    let divisor: vec4<u32> = max(mantissa_of(b), vec4<u32>(1u));
    var places: vec4<u32> = max(exponent_of(a), exponent_of(b)) - exponent_of(b);
    var rest: vec4<u32> = mantissa_of(a);
    loop {
        let shift: vec4<u32> = min(places, vec4<u32>(8u));
        rest = (rest << shift) % divisor;
        places -= shift;
        if all(places == vec4<u32>(0u)) {
            break;
        }
    }
    let unit: Vector = bitcast<Vector>(exponent_of(b) << vec4<u32>(23u));
    let size: Vector = Vector(rest) * 1.1920928955078125e-7 * unit;
    let y: Vector = select(with_sign_of(a, size), a, abs(a) < abs(b));
    return nan_where(is_infinite(a) | (b == ZERO) | is_nan(a) | is_nan(b), y);
}

// With the sign of `b`.
fn modulo(a: Vector, b: Vector) -> Vector {
    let rest: Vector = remainder(a, b);
    let opposed: vec4<bool> = sign(rest) * sign(b) < ZERO;
    return keep_nan(rest, with_sign_of(b, select(rest, rest + b, opposed)));
}

fn apply(operation: Operation, a: Vector, b: Vector, c: Vector, valid: i32) -> Vector {
    var y: Vector = a;
    switch operation.opcode {
        case Pow: { y = power(a, b); }
        case Mod: { y = modulo(a, b); }
        case Remainder: { y = remainder(a, b); }
        default: {}
    }
    return y;
}
