// The entry point of a kernel with merge_by_subgroups.wgsl.
@compute @workgroup_size(LANES)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) lane: u32,
    @builtin(subgroup_invocation_id) invocation: u32,
) {
    reach = find_reach(lane, invocation);
    let group: i32 = i32(id.y * grid.x + id.x);
    if group < params.workgroups {
        run(group, i32(lane));
    }
}
