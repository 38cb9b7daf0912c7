// Some of Mesa's software drivers give a thread 65,535 iterations for all of its loops. After that
// they silently end each loop at its first turn, so one more loop shows whether it has happened.
fn sc_watched_work(sc_group: i32, sc_lane: i32) {
    sc_work(sc_group, sc_lane);
    var sc_left: i32 = params.sc_turns;
    while sc_left > 0 {
        sc_left--;
    }
    if sc_left != 0 {
        sc_cut_short[0] = 1;
    }
}
