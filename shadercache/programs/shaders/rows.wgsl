// The core of the operators that summarise a row and then rewrite it. A task is one chunk of a row.
// If a row has several, a first launch only summarises each, and a second merges those.
fn run(group: i32, lane: i32) {
    let index: ThreadIndex = thread_index(group, lane, params.group_size, 1);
    let way: Run = walk(index.task);
    let y_at: i32 = way.at.x >> 2u;
    let x_at: i32 = way.at.y >> 2u;
    let first_column: i32 = way.at.z;
    // A lane past the last task has no columns, but stays for the barriers.
    let width: i32 = select(0, min(params.chunk, params.width - first_column), way.count > 0);

    var summary: Partial = NOTHING;
    if params.chunks == 1 || params.only_summarise != 0 {
        summary = summarise(x_at, width, index.thread, index.threads);
    } else if width > 0 {
        for (var chunk: i32 = index.thread; chunk < params.chunks; chunk += index.threads) {
            summary = merge(summary, summaries[(way.at.w >> 2u) + chunk]);
        }
    }
    summary = merge_thread_group(summary, lane, params.group_size, 1);
    if params.only_summarise == 0 {
        for (var quad: i32 = index.thread; 4 * quad < width; quad += index.threads) {
            y[y_at + quad] = rewrite(x[x_at + quad], summary, (first_column >> 2u) + quad);
        }
    } else if width > 0 && index.thread == 0 {
        y[y_at] = summary;
    }
}
