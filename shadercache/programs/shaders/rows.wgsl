// The core of the operators that summarise a row and then rewrite it. A task is one chunk of a row.
// If a row has several, a first launch only summarises each, and a second merges those.
fn run(group: i32, lane: i32) {
    let index: ThreadIndex = thread_index(group, lane, params.group_size, 1);
    let way: Run = walk(index.task);
    // Where the chunk starts in y, in x, in its row, and in the summaries or another operand.
    let at: vec4<i32> = way.at >> vec4<u32>(2u);
    // A lane past the last task has no columns, but stays for the barriers.
    let width: i32 = select(0, min(params.chunk, params.width - way.at.z), way.count > 0);

    var summary: Partial = NOTHING;
    if params.chunks == 1 || params.only_summarise != 0 {
        summary = summarise(at, width, index.thread, index.threads);
    } else if width > 0 {
        for (var chunk: i32 = index.thread; chunk < params.chunks; chunk += index.threads) {
            summary = merge(summary, summaries[at.w + chunk]);
        }
    }
    summary = merge_thread_group(summary, lane, params.group_size, 1);
    if params.only_summarise == 0 {
        let whole: vec2<f32> = finish(summary);
        for (var quad: i32 = index.thread; 4 * quad < width; quad += index.threads) {
            rewrite(at + quad, whole);
        }
    } else if width > 0 && index.thread == 0 {
        y[at.x] = summary;
    }
}
