// On a hardware GPU, a thread group shares a task and merges what its threads find. It is a part of
// a workgroup: `size` threads that are `spacing` lanes apart. Both are powers of two. The kernel
// defines a `Partial` and how to `merge` two. One of the merge_by files follows this one.
var<workgroup> partials: array<Partial, LANES>;

struct ThreadIndex {
    task: i32,
    thread: i32,
    threads: i32,
}

fn thread_index(group: i32, lane: i32, size: i32, spacing: i32) -> ThreadIndex {
    let rank: i32 = divide_by_power(lane, spacing);
    let first: i32 = group * divide_by_power(LANES, size) + divide_by_power(rank, size) * spacing;
    return ThreadIndex(first + (lane & (spacing - 1)), rank & (size - 1), size);
}
