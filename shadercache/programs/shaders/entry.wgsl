@compute @workgroup_size(LANES)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) lane: u32,
) {
    let group: i32 = i32(id.y * grid.x + id.x);
    if group < params.workgroups {
        run(group, i32(lane));
    }
}
