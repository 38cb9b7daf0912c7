// On a hardware GPU, a team of threads shares a task and merges what its members find. A team has
// `size` members that sit `spacing` lanes apart; both are powers of two.
var<workgroup> shares: array<Share, LANES>;

struct Seat {
    task: i32,
    member: i32,
    members: i32,
}

fn seat_of(group: i32, lane: i32, size: i32, spacing: i32) -> Seat {
    let rank: i32 = lane / spacing;
    return Seat(group * (LANES / size) + rank / size * spacing + lane % spacing, rank % size, size);
}

// Every lane must call this. Partners merge in the same order, so all members get the same bits.
fn merge_team(share: Share, lane: i32, size: i32, spacing: i32) -> Share {
    var merged: Share = share;
    for (var gap: i32 = spacing; gap < size * spacing; gap *= 2) {
        shares[lane] = merged;
        workgroupBarrier();
        merged = merge(shares[lane & ~gap], shares[lane | gap]);
        workgroupBarrier();
    }
    return merged;
}
