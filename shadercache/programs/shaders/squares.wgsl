// `doctor` checks a device's arithmetic with this. It is a whole shader, and in no model.
struct Params {
    count: i32,
}
@group(0) @binding(0) var<storage, read> params: Params;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3<u32>) {
    if i32(id.x) < params.count {
        let x: f32 = f32(id.x) + 0.5;
        y[id.x] = x * x;
    }
}
