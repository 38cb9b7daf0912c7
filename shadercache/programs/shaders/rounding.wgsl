// Division and square root, rounded as IEEE 754 rounds them. A GPU's own are a few units off in the
// last place, so that floor(41 / 41) can be 0, and fail near the ends of float32. Here they only
// give an estimate, which integers then correct. So nothing depends on a fused multiply-add, on the
// order in which a compiler takes float operations, or on its support for NaN and subnormals.
const SIGN_BIT: u32 = 0x80000000u;
const INFINITY_BITS: u32 = 0x7f800000u;
const NAN_BITS: u32 = 0x7fc00000u;
// The exponent that stands for infinity, and negated for zero. No quotient brings it into range.
const ENDLESS: i32 = 1000;

// A float's size as 24 binary digits, the first of which is 1, and a biased exponent.
struct Unpacked {
    digits: u32,
    exponent: i32,
}

fn unpacked(bits: u32) -> Unpacked {
    let size: u32 = bits & ~SIGN_BIT;
    // A subnormal counts in units of 2^-149, and converting that count normalises it.
    let normal: u32 = select(size, bitcast<u32>(f32(size)) - (149u << 23u), size < 0x800000u);
    let exponent: i32 = select(bitcast<i32>(normal) >> 23u, ENDLESS, size >= INFINITY_BITS);
    return Unpacked((normal & 0x7fffffu) | 0x800000u, select(exponent, -ENDLESS, size == 0u));
}

// The first of the digits adds one to the exponent, and so does a carry out of them.
fn float_bits(digits: u32, exponent: i32) -> u32 {
    return min((u32(clamp(exponent - 1, 0, 254)) << 23u) + digits, INFINITY_BITS);
}

// The terms of a `rest` overflow, but it is small, so their lowest 32 bits give it exactly.
fn correction(rest: u32, slope: f32) -> u32 {
    return bitcast<u32>(i32(floor(f32(bitcast<i32>(rest)) * slope)));
}

fn quotient_bits(a: u32, b: u32) -> u32 {
    let p: Unpacked = unpacked(a);
    let q: Unpacked = unpacked(b);
    let less: bool = p.digits < q.digits;
    let exponent: i32 = p.exponent - q.exponent + 127 - i32(less);
    // The result has 24 digits, or fewer if it is subnormal.
    let places: u32 = u32(clamp(exponent + 23, 0, 24));
    let dividend: u32 = p.digits << u32(less);
    let divisor: u32 = 2u * q.digits;
    let inverse: f32 = 1.0 / f32(divisor);

    var digits: u32 = u32(f32(dividend) * inverse * f32(1u << places));
    digits += correction((dividend << places) - digits * divisor, inverse);
    let rest: i32 = bitcast<i32>((dividend << places) - digits * divisor);
    digits += u32(2 * rest + i32(digits & 1u) > i32(divisor));

    let size: u32 = select(float_bits(digits, exponent), 0u, exponent < -23);
    let has_nan: bool = max(a & ~SIGN_BIT, b & ~SIGN_BIT) > INFINITY_BITS;
    let undefined: bool = has_nan | ((p.exponent == q.exponent) & (abs(p.exponent) == ENDLESS));
    return select(size | ((a ^ b) & SIGN_BIT), NAN_BITS, undefined);
}

fn square_root_bits(x: u32) -> u32 {
    let p: Unpacked = unpacked(x);
    let twice: i32 = p.exponent + 127;
    let square: u32 = p.digits << u32(twice & 1);
    let estimate: f32 = sqrt(f32(square) * 8388608.0);

    var digits: u32 = u32(estimate);
    digits += correction((square << 23u) - digits * digits, 0.5 / estimate);
    digits += u32(bitcast<i32>((square << 23u) - digits * digits) > i32(digits));

    let root: u32 = select(float_bits(digits, twice >> 1u), x, abs(p.exponent) == ENDLESS);
    return select(root, NAN_BITS, x > SIGN_BIT);
}

// Always 4, but no compiler knows that. It keeps one copy of a loop's body, and compiles sooner.
fn four() -> i32 {
    return min(params.workgroups + 3, 4);
}

fn quotient(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
    var y: vec4<u32> = bitcast<vec4<u32>>(a);
    var divisors: vec4<u32> = bitcast<vec4<u32>>(b);
    for (var left: i32 = four(); left > 0; left--) {
        y = vec4<u32>(y.yzw, quotient_bits(y.x, divisors.x));
        divisors = divisors.yzww;
    }
    return bitcast<vec4<f32>>(y);
}

fn square_root(x: vec4<f32>) -> vec4<f32> {
    var y: vec4<u32> = bitcast<vec4<u32>>(x);
    for (var left: i32 = four(); left > 0; left--) {
        y = vec4<u32>(y.yzw, square_root_bits(y.x));
    }
    return bitcast<vec4<f32>>(y);
}
