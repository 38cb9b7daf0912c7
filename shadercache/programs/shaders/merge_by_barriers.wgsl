// Merges a thread group in shared memory, pair by pair.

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
