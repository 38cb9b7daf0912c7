// What stands in for team.wgsl on a software driver, where a barrier costs more than it buys.
struct Seat {
    task: i32,
    member: i32,
    members: i32,
}

fn seat_of(group: i32, lane: i32, size: i32, spacing: i32) -> Seat {
    return Seat(group * LANES + lane, 0, 1);
}

fn merge_team(share: Share, lane: i32, size: i32, spacing: i32) -> Share {
    return share;
}
