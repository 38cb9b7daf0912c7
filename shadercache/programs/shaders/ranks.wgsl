// Words that compare as unsigned integers just as the values of each kind do. Both zeros have one
// rank, and every NaN has the highest.
const TOP_BIT: vec4<u32> = vec4<u32>(0x80000000u);
const NAN_RANK: vec4<u32> = vec4<u32>(0xffffffffu);

fn float_ranks(x: vec4<u32>) -> vec4<u32> {
    let finite: vec4<u32> = select(TOP_BIT + x, vec4<u32>(0u) - x, x >= TOP_BIT);
    return select(finite, NAN_RANK, is_nan(bitcast<vec4<f32>>(x)));
}

fn ranks(x: vec4<u32>, kind: i32) -> vec4<u32> {
    var y: vec4<u32> = x;
    switch kind {
        case Float: { y = float_ranks(x); }
        case Signed: { y = x ^ TOP_BIT; }
        case Unsigned: {}
        default: {}
    }
    return y;
}
