// The circular functions. The built-in ones are accurate only near zero, and then only roughly.
const OPERANDS: i32 = 1;

// The angle in 2^32nds of a turn, for any |x| >= 0.5. Whole turns fall out of an integer product
// with just those binary digits of 1 / 2pi that x's exponent selects (Payne and Hanek's method).
fn turns(x: f32) -> u32 {
    var digits: array<u32, 7> = array<u32, 7>(
        0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u,
    );
    let bits: u32 = bitcast<u32>(abs(x));
    let mantissa: u32 = (bits & 0x7fffffu) | 0x800000u;
    let place: u32 = clamp(bits >> 23u, 118u, 254u) - 118u;
    let word: u32 = place >> 5u;
    let shift: u32 = place & 31u;
    let high: u32 = (digits[word] << shift) | ((digits[word + 1u] >> 1u) >> (31u - shift));
    let low: u32 = (digits[word + 1u] << shift) | ((digits[word + 2u] >> 1u) >> (31u - shift));
    let forwards: u32 = mantissa * high + u32(f32(mantissa) * f32(low) * 2.3283064e-10);
    return select(forwards, 0u - forwards, x < 0.0);
}

// sin(x + quarters * pi / 2)
fn sine(x: Vector, angle: vec4<u32>, quarters: u32) -> Vector {
    let small: vec4<bool> = abs(x) < Vector(0.75);
    let nearest: vec4<u32> = select((angle + 0x20000000u) >> vec4<u32>(30u), vec4<u32>(0u), small);
    let rest: vec4<i32> = bitcast<vec4<i32>>(angle - (nearest << vec4<u32>(30u)));
    let r: Vector = select(Vector(rest) * 1.4629181e-9, x, small);
    let s: Vector = r * r;
    let odd: Vector = 1.0 - s * (0.16666667 - s * (8.333333e-3 - s * (1.98413e-4 - s * 2.7557e-6)));
    let even: Vector = 1.0 - s * (0.5 - s * (4.1666667e-2 - s * (1.388889e-3 - s * 2.4802e-5)));
    let quadrant: vec4<u32> = nearest + quarters;
    let y: Vector = select(even, r * odd, (quadrant & vec4<u32>(1u)) == vec4<u32>(0u));
    return nan_where(is_infinite(x), select(-y, y, (quadrant & vec4<u32>(2u)) == vec4<u32>(0u)));
}

// The angle of a point in the first quadrant. Halving it twice leaves a short series.
fn angle_of(height: Vector, width: Vector) -> Vector {
    var t: Vector = min(height, width) / max(height, width);
    t /= 1.0 + sqrt(1.0 + t * t);
    t /= 1.0 + sqrt(1.0 + t * t);
    let s: Vector = t * t;
    let y: Vector = t * (4.0 - s * (1.3333333 - s * (0.8 - s * (0.5714286 - s * 0.4444444))));
    return select(y, 1.5707964 - y, height > width);
}

fn apply(operation: Operation, a: Vector, b: Vector, c: Vector, valid: i32) -> Vector {
    let angle: vec4<u32> = vec4<u32>(turns(a.x), turns(a.y), turns(a.z), turns(a.w));
    let beyond: vec4<bool> = abs(a) > ONE;
    var y: Vector = a;
    switch operation.opcode {
        case Acos: { y = nan_where(beyond, 2.0 * angle_of(sqrt(1.0 - a), sqrt(1.0 + a))); }
        case Asin: { y = nan_where(beyond, sign(a) * angle_of(abs(a), sqrt((1.0 - a) * (1.0 + a)))); }
        case Atan: { y = sign(a) * angle_of(abs(a), ONE); }
        case Cos: { y = sine(a, angle, 1u); }
        case Sin: { y = sine(a, angle, 0u); }
        case Tan: { y = sine(a, angle, 0u) / sine(a, angle, 1u); }
        default: {}
    }
    return keep_nan(a, y);
}
