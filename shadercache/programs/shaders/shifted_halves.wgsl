// Takes the place of halves.wgsl on software drivers, as llvmpipe's `unpack2x16float` is slow.
// Moved into the fields of a float32, a finite, normal float16 is too small by 2 ** 112.
const UNPACKED_UNIT: f32 = 5.192296858534828e33;

fn upper_halves(words: vec4<u32>) -> vec4<f32> {
    let shifted: vec4<u32> = bitcast<vec4<u32>>(bitcast<vec4<i32>>(words) >> vec4<u32>(3u));
    return bitcast<vec4<f32>>(shifted & vec4<u32>(0x8fffe000u));
}

fn unpack_halves(words: vec4<u32>) -> mat2x4<f32> {
    return mat2x4<f32>(upper_halves(words << vec4<u32>(16u)), upper_halves(words));
}
