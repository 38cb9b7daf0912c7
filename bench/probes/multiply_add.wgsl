// Independent chains of multiply-adds, all in registers. The words in capitals are filled in.
struct Params {
    rounds: i32,
    factor: f32,
    addend: f32,
    unused: f32,
}
@group(0) @binding(0) var<storage, read> params: Params;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    if params.rounds > 0 {
        let factor: vec4<f32> = vec4<f32>(params.factor);
        let addend: vec4<f32> = vec4<f32>(params.addend);
        let start: vec4<f32> = vec4<f32>(0.0, 1.0, 2.0, 3.0) + f32(lane);
        CHAINS
        for (var left: i32 = params.rounds; left > 0; left--) {
            STEPS
        }
        y[id.x * 64u + lane] = dot(TOTAL, vec4<f32>(1.0));
    }
}
