// Uniformly or normally distributed noise, as a function of the seed and of each element's place.
fn scramble(word: vec4<u32>) -> vec4<u32> {
    var bits: vec4<u32> = (word ^ (word >> vec4<u32>(16u))) * 0x7feb352du;
    bits = (bits ^ (bits >> vec4<u32>(15u))) * 0x846ca68bu;
    return bits ^ (bits >> vec4<u32>(16u));
}

fn run(group: i32, lane: i32) {
    let quad: i32 = group * LANES + lane;
    if quad >= params.quads {
        return;
    }
    let places: vec4<u32> = vec4<u32>(vec4<i32>(4 * quad) + vec4<i32>(0, 1, 2, 3));
    let bits: vec4<u32> = scramble(scramble(places + seed[0]) ^ vec4<u32>(seed[1]));
    let even: vec4<f32> = (vec4<f32>(bits >> vec4<u32>(9u)) + 0.5) / 8388608.0;
    if params.is_uniform != 0 {
        y[quad] = params.mean + params.scale * even;
        return;
    }
    // Box and Muller: two numbers from (0, 1) give two normal ones.
    let radius: vec2<f32> = sqrt(abs(2.0 * log(even.xy)));
    let angle: vec2<f32> = 6.2831853 * (even.zw - 0.5);
    y[quad] = params.mean + params.scale * vec4<f32>(radius * cos(angle), radius * sin(angle));
}
