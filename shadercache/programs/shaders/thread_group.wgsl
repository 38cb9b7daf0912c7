// On a hardware GPU, a thread group shares a task and merges what its threads find. It is a part of
// a workgroup: `size` threads that are `spacing` lanes apart. Both are powers of two.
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

// Every lane must call this. Partners merge in the same order, so all threads get the same bits.
fn merge_thread_group(part: Partial, lane: i32, size: i32, spacing: i32) -> Partial {
    var merged: Partial = part;
    for (var gap: i32 = spacing; gap < size * spacing; gap *= 2) {
        partials[lane] = merged;
        workgroupBarrier();
        merged = merge(partials[lane & ~gap], partials[lane | gap]);
        workgroupBarrier();
    }
    return merged;
}
