// The core of the operators that summarise a row and then rewrite it. A task is one chunk of a row.
// If a row has several, a first launch only summarises each, and a second merges those.
fn run(group: i32, lane: i32) {
    let seat: Seat = seat_of(group, lane, params.team, 1);
    let way: Run = walk(seat.task);
    let y_at: i32 = way.at.x >> 2u;
    let x_at: i32 = way.at.y >> 2u;
    let first_column: i32 = way.at.z;
    // A lane past the last task has no columns, but stays for the barriers.
    let width: i32 = select(0, min(params.chunk, params.width - first_column), way.count > 0);

    var summary: Share = NOTHING;
    if params.chunks == 1 || params.only_summarise != 0 {
        summary = summarise(x_at, width, seat.member, seat.members);
    } else if width > 0 {
        for (var chunk: i32 = seat.member; chunk < params.chunks; chunk += seat.members) {
            summary = merge(summary, summaries[(way.at.w >> 2u) + chunk]);
        }
    }
    summary = merge_team(summary, lane, params.team, 1);
    if params.only_summarise == 0 {
        for (var quad: i32 = seat.member; 4 * quad < width; quad += seat.members) {
            y[y_at + quad] = rewrite(x[x_at + quad], summary, (first_column >> 2u) + quad);
        }
    } else if width > 0 && seat.member == 0 {
        y[y_at] = summary;
    }
}
