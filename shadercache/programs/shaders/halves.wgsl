// The lower and the upper float16 of four words, in units of `UNPACKED_UNIT`.
const UNPACKED_UNIT: f32 = 1.0;

fn unpack_halves(words: vec4<u32>) -> mat2x4<f32> {
    let a: vec2<f32> = unpack2x16float(words.x);
    let b: vec2<f32> = unpack2x16float(words.y);
    let c: vec2<f32> = unpack2x16float(words.z);
    let d: vec2<f32> = unpack2x16float(words.w);
    return mat2x4<f32>(vec4<f32>(a.x, b.x, c.x, d.x), vec4<f32>(a.y, b.y, c.y, d.y));
}
