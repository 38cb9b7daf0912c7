// One pass of a merge sort that keeps the best `k` indices of each line. Each sorted run stands for
// `span` elements. A thread moves one index, by counting those of the other run that precede it.
fn rank_at(line_at: i32, index: i32) -> u32 {
    let rank: u32 = ranks(vec4<u32>(x[line_at + index * params.stride]), params.kind).x;
    return select(rank, ~rank, params.largest != 0);
}

fn index_at(runs_at: i32, run: i32, place: i32) -> i32 {
    if params.span == 1 {
        return run;
    }
    return runs[runs_at + run * min(params.span, params.k) + place];
}

fn length_of(run: i32) -> i32 {
    return clamp(params.extent - run * params.span, 0, min(params.span, params.k));
}

fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    let kept: i32 = min(params.span, params.k);
    let mine: i32 = divide(way.at.w, kept);
    let place: i32 = way.at.w - mine * kept;
    if way.count <= 0 || place >= length_of(mine) {
        return;
    }
    let index: i32 = index_at(way.at.z, mine, place);
    let rank: u32 = rank_at(way.at.y, index);
    let other: i32 = mine ^ 1;
    var low: i32 = 0;
    var high: i32 = length_of(other);
    while low < high {
        let middle: i32 = (low + high) >> 1u;
        let theirs: u32 = rank_at(way.at.y, index_at(way.at.z, other, middle));
        // Of equal values, the one with the lower index comes first.
        let precedes: bool = theirs < rank || (theirs == rank && other < mine);
        low = select(low, middle + 1, precedes);
        high = select(middle, high, precedes);
    }
    if place + low < params.k {
        y[way.at.x + (mine >> 1u) * min(2 * params.span, params.k) + place + low] = index;
    }
}
