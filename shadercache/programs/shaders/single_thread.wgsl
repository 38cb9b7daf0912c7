// What stands in for thread_group.wgsl on a software driver, where a barrier costs more than it buys.
struct ThreadIndex {
    task: i32,
    thread: i32,
    threads: i32,
}

fn thread_index(group: i32, lane: i32, size: i32, spacing: i32) -> ThreadIndex {
    return ThreadIndex(group * LANES + lane, 0, 1);
}

fn merge_thread_group(part: Partial, lane: i32, size: i32, spacing: i32) -> Partial {
    return part;
}
