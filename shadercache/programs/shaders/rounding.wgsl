// Division and square root, rounded as IEEE 754 rounds them. A GPU's own are a few units off in the
// last place, so that floor(41 / 41) can be 0, and fail near the ends of float32. Here they only
// give an estimate, which integers then correct. So nothing depends on a fused multiply-add, on the
// order in which a compiler takes float operations, or on its support for NaN and subnormals.
const SIGN_BIT: vec4<u32> = vec4<u32>(0x80000000u);
const INFINITY_BITS: vec4<u32> = vec4<u32>(0x7f800000u);
const NAN_BITS: vec4<u32> = vec4<u32>(0x7fc00000u);
// The exponent that stands for infinity, and negated for zero. No quotient brings it into range.
const ENDLESS: vec4<i32> = vec4<i32>(1000);

// A float's size as 24 binary digits, the first of which is 1, and a biased exponent.
struct Unpacked {
    digits: vec4<u32>,
    exponent: vec4<i32>,
}

fn unpacked(x: vec4<f32>) -> Unpacked {
    let size: vec4<u32> = bitcast<vec4<u32>>(x) & ~SIGN_BIT;
    // A subnormal counts in units of 2^-149, and converting that count normalises it.
    let scaled: vec4<u32> = bitcast<vec4<u32>>(vec4<f32>(size)) - (149u << 23u);
    let normal: vec4<u32> = select(size, scaled, size < vec4<u32>(0x800000u));
    var exponent: vec4<i32> = bitcast<vec4<i32>>(normal) >> vec4<u32>(23u);
    exponent = select(exponent, -ENDLESS, size == vec4<u32>(0u));
    exponent = select(exponent, ENDLESS, size >= INFINITY_BITS);
    return Unpacked((normal & vec4<u32>(0x7fffffu)) | vec4<u32>(0x800000u), exponent);
}

// The terms of `rest` overflow, but it is small, so their lowest 32 bits give it exactly.
fn correction(rest: vec4<u32>, slope: vec4<f32>) -> vec4<u32> {
    return bitcast<vec4<u32>>(vec4<i32>(floor(vec4<f32>(bitcast<vec4<i32>>(rest)) * slope)));
}

fn exceeds(rest: vec4<u32>, limit: vec4<u32>) -> vec4<u32> {
    return vec4<u32>(bitcast<vec4<i32>>(rest) > bitcast<vec4<i32>>(limit));
}

// The first of the digits adds one to the exponent, and so does a carry out of them.
fn float_bits(digits: vec4<u32>, exponent: vec4<i32>) -> vec4<u32> {
    let field: vec4<u32> = vec4<u32>(clamp(exponent - 1, vec4<i32>(0), vec4<i32>(254)));
    return min((field << vec4<u32>(23u)) + digits, INFINITY_BITS);
}

fn quotient(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
    let p: Unpacked = unpacked(a);
    let q: Unpacked = unpacked(b);
    let less: vec4<bool> = p.digits < q.digits;
    let exponent: vec4<i32> = p.exponent - q.exponent + 127 - vec4<i32>(less);
    // The result has 24 digits, or fewer if it is subnormal.
    let places: vec4<u32> = vec4<u32>(clamp(exponent + 23, vec4<i32>(0), vec4<i32>(24)));
    let dividend: vec4<u32> = p.digits << vec4<u32>(less);
    let divisor: vec4<u32> = 2u * q.digits;
    let inverse: vec4<f32> = 1.0 / vec4<f32>(divisor);

    let unit: vec4<f32> = vec4<f32>(vec4<u32>(1u) << places);
    var digits: vec4<u32> = vec4<u32>(vec4<i32>(vec4<f32>(dividend) * inverse * unit));
    digits += correction((dividend << places) - digits * divisor, inverse);
    let odd: vec4<u32> = digits & vec4<u32>(1u);
    digits += exceeds(2u * ((dividend << places) - digits * divisor) + odd, divisor);
    digits = select(digits, vec4<u32>(0u), exponent < vec4<i32>(-23));

    let size: vec4<u32> = float_bits(digits, exponent);
    let sign_bit: vec4<u32> = (bitcast<vec4<u32>>(a) ^ bitcast<vec4<u32>>(b)) & SIGN_BIT;
    let undefined: vec4<bool> = (p.exponent == q.exponent) & (abs(p.exponent) == ENDLESS);
    return bitcast<vec4<f32>>(select(size | sign_bit, NAN_BITS, undefined | is_nan(a) | is_nan(b)));
}

fn square_root(x: vec4<f32>) -> vec4<f32> {
    let p: Unpacked = unpacked(x);
    let twice: vec4<i32> = p.exponent + 127;
    let square: vec4<u32> = p.digits << vec4<u32>(twice & vec4<i32>(1));
    let estimate: vec4<f32> = sqrt(vec4<f32>(square) * 8388608.0);

    var digits: vec4<u32> = vec4<u32>(vec4<i32>(estimate));
    digits += correction((square << vec4<u32>(23u)) - digits * digits, 0.5 / estimate);
    digits += exceeds((square << vec4<u32>(23u)) - digits * digits, digits);

    let bits: vec4<u32> = bitcast<vec4<u32>>(x);
    let root: vec4<u32> = float_bits(digits, twice >> vec4<u32>(1u));
    let y: vec4<u32> = select(root, bits, abs(p.exponent) == ENDLESS);
    return bitcast<vec4<f32>>(select(y, NAN_BITS, bits > SIGN_BIT));
}
